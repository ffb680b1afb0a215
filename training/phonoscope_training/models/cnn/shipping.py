"""Puts a trained CNN in a bundle, and checks what quantization cost it."""

from pathlib import Path

import numpy as np

from phonoscope.models.bundle import CNN
from phonoscope_training.bundle.bundling import CNN_WEIGHTS, save_weights
from phonoscope_training.models.cnn import learner
from phonoscope_training.models.cnn.examples import Examples
from phonoscope_training.models.cnn.halves import write_halves
from phonoscope_training.models.quantize import check_cost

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
    write_halves(folder)
    save_weights(folder / CNN_WEIGHTS, fitted.weights)
    return lost
