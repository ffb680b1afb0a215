"""Cuts the exported CNN in two after its second block, so that masks can share the first half.

The integers are copied and not converted again, so the halves give exactly what the whole does.
"""

from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from phonoscope.models.bundle import CNN, CNN_HALVES

_BACK_BATCH = 48  # a quarter faster than batches of 8, and larger ones gain nothing


def _drop_unused(model: Any) -> None:
    (graph,) = model.subgraphs
    used = sorted({int(index) for op in graph.operators for index in (*op.inputs, *op.outputs)})
    for op in graph.operators:
        op.inputs, op.outputs = ([used.index(n) for n in side] for side in (op.inputs, op.outputs))
    graph.inputs, graph.outputs = graph.operators[0].inputs[:1], graph.operators[-1].outputs
    graph.tensors = [graph.tensors[index] for index in used]
    model.buffers = [schema.BufferT(), *(model.buffers[each.buffer] for each in graph.tensors)]
    for index, tensor in enumerate(graph.tensors, start=1):
        tensor.buffer = index
    model.signatureDefs = model.metadata = None


def _set_batch(model: Any, batch: int) -> None:
    (graph,) = model.subgraphs
    for tensor in graph.tensors:
        if model.buffers[tensor.buffer].data is None:
            tensor.shape = [batch, *tensor.shape[1:]]
    for op in graph.operators:
        if _kind(model, op) == schema.BuiltinOperator.RESHAPE:
            shape = np.array(graph.tensors[op.outputs[0]].shape, "<i4")
            model.buffers[graph.tensors[op.inputs[1]].buffer].data = shape.view(np.uint8)


def _take_patches(model: Any) -> None:
    """The first convolution as a product with 2 x 2 patches, which LiteRT runs twice as fast as
    one over a single channel. The last row goes, since the pooling drops it."""
    (graph,) = model.subgraphs
    op = graph.operators[0]
    inputs, kernel, outputs = (graph.tensors[index] for index in (*op.inputs[:2], *op.outputs))
    batch, rows, frames, filters = outputs.shape
    inputs.shape, outputs.shape = ([batch, rows - 1, frames, depth] for depth in (4, filters))
    kernel.shape = [filters, 1, 1, 4]


def _kind(model: Any, op: Any) -> int:
    return int(model.operatorCodes[op.opcodeIndex].builtinCode)


def _half(whole: bytes, *, is_back: bool) -> bytes:
    model = schema.ModelT.InitFromPackedBuf(bytearray(whole), 0)
    (graph,) = model.subgraphs
    kinds = np.array([_kind(model, op) for op in graph.operators])
    cut = np.flatnonzero(kinds == schema.BuiltinOperator.MAX_POOL_2D)[1] + 1
    graph.operators = graph.operators[cut:] if is_back else graph.operators[:cut]
    _drop_unused(model)
    if is_back:
        _set_batch(model, _BACK_BATCH)
    else:
        _take_patches(model)
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def write_halves(folder: Path) -> None:
    """From the CNN in a bundle's `folder`."""
    for name, is_back in zip(CNN_HALVES, (False, True), strict=True):
        (folder / name).write_bytes(_half((folder / CNN).read_bytes(), is_back=is_back))
