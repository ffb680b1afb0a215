"""One model with one input and one output, on LiteRT."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phonoscope.core import PhonoscopeError
from phonoscope.core.arrays import Floats

if find_spec("ai_edge_litert"):
    from ai_edge_litert.interpreter import Interpreter
else:  # 32-bit ARM, by the markers in pyproject.toml
    from tflite_runtime.interpreter import Interpreter


@contextmanager
def _no_banner() -> Iterator[None]:
    """LiteRT announces its delegate on standard error from C++, and has no switch for that."""
    sys.stderr.flush()
    saved, null = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    os.dup2(null, 2)
    try:
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)
        os.close(null)


class Model:
    """Not for use from two threads at once."""

    def __init__(self, path: Path) -> None:
        try:
            with _no_banner():
                self._interpreter = Interpreter(model_content=path.read_bytes(), num_threads=1)
                self._interpreter.allocate_tensors()
                self._interpreter.invoke()  # a model that cannot run must fail now, not later
        except (ValueError, RuntimeError) as error:
            cause = " ".join(str(error).split())
            raise PhonoscopeError(f"{path}: LiteRT cannot run this model ({cause})") from error
        (self._input,) = self._interpreter.get_input_details()
        (self._output,) = self._interpreter.get_output_details()
        self.outputs = int(self._output["shape"][-1])
        self.shape = tuple(int(size) for size in self._input["shape"])

    def quantize(self, values: Floats) -> NDArray[Any]:
        """`values` as the model takes them."""
        scale, zero = self._input["quantization"]
        if not scale:
            return values
        return np.asarray(np.clip(np.rint(values / scale) + zero, -128, 127), dtype=np.int8)

    def run_quantized(self, inputs: NDArray[Any]) -> NDArray[Any]:
        """Any number of quantized inputs, in batches of the model's own size."""
        batch, count = self.shape[0], len(inputs)
        if count % batch:
            inputs = np.concatenate([inputs, np.repeat(inputs[:1], -count % batch, axis=0)])
        outputs = []
        for start in range(0, count, batch):
            self._interpreter.set_tensor(self._input["index"], inputs[start : start + batch])
            self._interpreter.invoke()
            outputs.append(self._interpreter.get_tensor(self._output["index"]))
        return np.concatenate(outputs)[:count]

    def run(self, inputs: NDArray[Any]) -> Floats:
        """The same, with the outputs as real numbers."""
        outputs: Floats = self.run_quantized(inputs).astype(np.float32, copy=False)
        scale, zero = self._output["quantization"]
        return (outputs - np.float32(zero)) * np.float32(scale) if scale else outputs
