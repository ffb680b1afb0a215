"""Puts a trained CNN in a bundle, and checks what quantization cost it."""

from pathlib import Path

import numpy as np

from phonoscope.inference.bundle import CNN
from phonoscope_training.bundling import CNN_WEIGHTS, save_weights
from phonoscope_training.quantize import check_cost
from phonoscope_training.screening import learner
from phonoscope_training.screening.examples import Examples

_MOST_CHECKED = 20000


def ship_cnn(fitted: learner.Fitted, examples: Examples, folder: Path) -> float:
    """The points of accuracy on `examples` that quantization cost."""
    checked = examples.where(np.arange(len(examples)) % -(-len(examples) // _MOST_CHECKED) == 0)
    model = learner.export(fitted, checked)
    exact = learner.float_logits(fitted, checked)
    quantized = learner.quantized_logits(model, fitted.spec, checked)
    lost = check_cost(
        "CNN",
        float_accuracy=float(np.mean((exact > 0) == checked.patient)),
        quantized_accuracy=float(np.mean((quantized > 0) == checked.patient)),
    )
    (folder / CNN).write_bytes(model)
    save_weights(folder / CNN_WEIGHTS, fitted.weights)
    return lost
