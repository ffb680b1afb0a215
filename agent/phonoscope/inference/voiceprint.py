"""The voiceprint model's file in a bundle."""

from pathlib import Path

import numpy as np

from phonoscope.analysis.voiceprint import Mixture, VoiceModel
from phonoscope.errors import PhonoscopeError
from phonoscope.inference.bundle import Bundle, checksum

VOICEPRINT = "voiceprint.npz"
_FORMAT = 1


def save_voice_model(model: VoiceModel, folder: Path) -> None:
    np.savez(
        folder / VOICEPRINT,
        format=_FORMAT,
        weights=model.mixture.weights,
        means=model.mixture.means,
        deviations=model.mixture.deviations,
        projection=model.projection.astype(np.float16),
        centre=model.centre,
        between=model.between,
        calibration=[model.scale, model.offset],
    )


def load_voice_model(bundle: Bundle) -> VoiceModel:
    path = bundle.folder / VOICEPRINT
    if not path.is_file():
        raise PhonoscopeError(f"{path}: missing, so this bundle cannot tell voices apart")
    with np.load(path) as arrays:
        if arrays["format"] != _FORMAT:
            raise PhonoscopeError(f"{path}: made by a later release; upgrade Phonoscope")
        scale, offset = arrays["calibration"].tolist()
        return VoiceModel(
            id=checksum(path)[:8],
            mixture=Mixture(arrays["weights"], arrays["means"], arrays["deviations"]),
            projection=arrays["projection"].astype(np.float32),
            centre=arrays["centre"],
            between=arrays["between"],
            scale=scale,
            offset=offset,
        )
