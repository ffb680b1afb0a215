"""Puts a trained BiLSTM in a bundle, and checks what quantization cost it."""

from pathlib import Path

from phonoscope.arrays import Floats, Ints
from phonoscope.inference.bundle import BILSTM, BiLstmSpec
from phonoscope.inference.litert import Model
from phonoscope.inference.windows import run_windows
from phonoscope_training.bundling import BILSTM_WEIGHTS, save_weights
from phonoscope_training.phonology.export import WINDOW_FRAMES, export
from phonoscope_training.phonology.learner import Learner
from phonoscope_training.phonology.tapes import FRONT_END
from phonoscope_training.phonology.train import frame_accuracy
from phonoscope_training.quantize import check_cost


def ship_bilstm(
    learner: Learner, size: str, folder: Path, dev: tuple[Floats, Ints]
) -> tuple[BiLstmSpec, float]:
    """Its spec, and the points of frame accuracy on `dev` that quantization cost."""
    inputs, labels = dev
    (folder / BILSTM).write_bytes(export(learner.model, learner.size))
    quantized = run_windows(inputs / learner.scale, WINDOW_FRAMES, Model(folder / BILSTM).run)
    lost = check_cost(
        "BiLSTM",
        float_accuracy=frame_accuracy(learner.outputs(inputs), labels),
        quantized_accuracy=frame_accuracy(quantized, labels),
    )
    save_weights(folder / BILSTM_WEIGHTS, learner.model.get_weights())
    scale = tuple(round(value, 5) for value in learner.scale.tolist())
    return BiLstmSpec(size=size, front_end=FRONT_END, scale=scale), lost
