"""A folder of models and norms, with a manifest that says how to run them."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec

from phonoscope.core import PhonoscopeError
from phonoscope.features.mfcc import MfccSettings
from phonoscope.models.norms import Norms, load_norms
from phonoscope.models.rules import Rules
from phonoscope.models.upgrades import upgrade_manifest

MANIFEST = "manifest.json"
BILSTM, CNN, NORMS = "bilstm.tflite", "cnn.tflite", "norms.json"
CNN_HALVES = ("cnn-front.tflite", "cnn-back.tflite")
"""The CNN cut in two. A bundle without them gives the same explanations, more slowly."""


class BiLstmSpec(msgspec.Struct, frozen=True, kw_only=True):
    size: str
    front_end: MfccSettings
    scale: tuple[float, ...]
    """What the normalised cepstra and their deltas are divided by."""
    level_from_peak: bool = False


class CnnSpec(msgspec.Struct, frozen=True, kw_only=True):
    front_end: MfccSettings
    windows: Literal["speech", "word"] = "speech"
    """Each second of speech, or the first second of the word, padded with zeros."""
    centre_window: bool = True
    """Whether each window loses its own mean, and with it the microphone's colour."""
    mean: tuple[float, ...]
    scale: tuple[float, ...]


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    format: Literal[2] = 2
    name: str
    bilstm: BiLstmSpec
    cnn: CnnSpec
    rules: Rules
    training_data: dict[str, int]
    """The number of speakers from each corpus."""
    checksums: dict[str, str]
    """SHA-256, by file name."""


@dataclass(frozen=True, slots=True)
class Bundle:
    folder: Path
    id: str
    """The name and a digest of the manifest, so it changes with any model, norm or rule."""
    manifest: Manifest
    norms: Norms

    def own_or_shipped(self, name: str) -> Path:
        """For the models of voices, which depend on nothing else in a bundle."""
        for folder in (self.folder, shipped_folder()):
            if (folder / name).is_file():
                return folder / name
        raise PhonoscopeError(
            f"{shipped_folder() / name}: missing, so voices cannot be told apart; install "
            "Phonoscope again"
        )


def shipped_folder() -> Path:
    """Inside the package in a wheel, and at the top of a checkout."""
    package = Path(__file__).resolve().parents[1]
    installed = package / "firmware_models"
    return installed if installed.is_dir() else package.parents[1] / "firmware_models"


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def load_bundle(folder: Path | None = None) -> Bundle:
    folder = folder or shipped_folder()
    try:
        written = (folder / MANIFEST).read_bytes()
        manifest = msgspec.convert(upgrade_manifest(msgspec.json.decode(written)), Manifest)
        for name in sorted({BILSTM, CNN, NORMS, *manifest.checksums}):
            if checksum(folder / name) != manifest.checksums.get(name):
                raise PhonoscopeError(
                    f"{folder / name}: does not match its checksum in {MANIFEST}; "
                    "copy or install the bundle again"
                )
    except OSError as error:
        raise PhonoscopeError(
            f"{error.filename}: {error.strerror}; {folder} is not a whole model bundle"
        ) from error
    except msgspec.DecodeError as error:
        raise PhonoscopeError(
            f"{folder / MANIFEST}: not a bundle manifest that this release reads ({error})"
        ) from error
    # Baselines and site norms name this id, so it follows the file and not today's `Manifest`.
    digest = hashlib.sha256(msgspec.json.format(written, indent=-1)).hexdigest()[:8]
    return Bundle(folder, f"{manifest.name}-{digest}", manifest, load_norms(folder / NORMS))
