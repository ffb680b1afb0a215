"""All that a verdict needs from some speech. It holds no words, and pools by addition."""

from dataclasses import dataclass, field, replace

import numpy as np

from phonoscope.core.arrays import Doubles, Floats, Mask, Sums
from phonoscope.core.phonology import FEATURES, PHONES
from phonoscope.features.dynamics import delta
from phonoscope.measures.contrasts import ContrastSums
from phonoscope.measures.hoarseness import HoarsenessSums
from phonoscope.measures.phonation import PhonationSums
from phonoscope.measures.prosody import ProsodySums, TimingSums
from phonoscope.measures.quality import QualitySums
from phonoscope.messages.result import TimedPhone
from phonoscope.models.posteriors import FRAME_S, Posteriors

_FORMANT_COEFFICIENTS = slice(3, 13)  # the first three follow level and tilt, and so the noise


@dataclass(frozen=True, slots=True)
class ProfileSums(Sums):
    frames: int = 0
    detected: Doubles = field(default_factory=lambda: np.zeros(len(FEATURES)))
    """(15,): the speech frames that have each feature."""
    likeliest: float = 0.0
    """The sum of each speech frame's highest phone posterior."""
    movement: float = 0.0
    """The sum of each speech frame's speed of spectral change, in cepstral units a second."""


def measure_profile(cepstra: Floats, posteriors: Posteriors, speech: Mask) -> ProfileSums:
    change = delta(cepstra[:, _FORMANT_COEFFICIENTS])[speech]
    return ProfileSums(
        frames=int(speech.sum()),
        detected=np.sum(posteriors.features[speech] > 0.5, axis=0, dtype=np.float64),
        likeliest=float(posteriors.likeliest[speech].sum()),
        movement=float(np.linalg.norm(change, axis=1).sum() / FRAME_S),
    )


def _per_phone() -> Doubles:
    return np.zeros(len(PHONES))


def _per_phone_and_feature() -> Doubles:
    return np.zeros((len(PHONES), len(FEATURES)))


@dataclass(frozen=True, slots=True)
class ReadingSums(Sums):
    """A prompt's phones, as they were aligned with the speech."""

    called: Doubles = field(default_factory=_per_phone)
    """How often the text calls for each phone."""
    scored: Doubles = field(default_factory=_per_phone)
    """The same without guessed words. The remaining sums are over these."""
    frames: Doubles = field(default_factory=_per_phone)
    detected: Doubles = field(default_factory=_per_phone_and_feature)
    precision: Doubles = field(default_factory=_per_phone)
    """The sum, over a phone's occurrences, of its own mean posterior."""
    feature_precision: Doubles = field(default_factory=_per_phone_and_feature)
    contrasts: ContrastSums = field(default_factory=ContrastSums)
    left_out: int = 0
    """The phones of words that were never said."""
    gain: float = 0.0
    """How much better the text explains the speech than the text backwards does."""
    possible_gain: float = 0.0

    @property
    def match(self) -> float:
        return self.gain / self.possible_gain if self.possible_gain > 0 else 0.0


@dataclass(frozen=True, slots=True)
class Window:
    """The second that the CNN found most like a patient's."""

    logit: float
    start_s: float
    inputs: Floats
    phones: tuple[TimedPhone, ...] = ()


@dataclass(frozen=True, slots=True)
class CnnSums:
    windows: int = 0
    logits: float = 0.0
    top_window: Window | None = None

    def __add__(self, other: "CnnSums") -> "CnnSums":
        candidates = (window for window in (self.top_window, other.top_window) if window)
        top_window = max(candidates, key=lambda window: window.logit, default=None)
        return CnnSums(self.windows + other.windows, self.logits + other.logits, top_window)


@dataclass(frozen=True, slots=True)
class Evidence(Sums):
    duration_s: float = 0.0
    profile: ProfileSums = field(default_factory=ProfileSums)
    timing: TimingSums = field(default_factory=TimingSums)
    quality: QualitySums = field(default_factory=QualitySums)
    prosody: ProsodySums = field(default_factory=ProsodySums)
    phonation: PhonationSums = field(default_factory=PhonationSums)
    hoarseness: HoarsenessSums = field(default_factory=HoarsenessSums)
    cnn: CnnSums = field(default_factory=CnnSums)
    reading: ReadingSums = field(default_factory=ReadingSums)

    @property
    def speech_s(self) -> float:
        return self.profile.frames * FRAME_S

    @property
    def is_prompted(self) -> bool:
        return bool(self.reading.called.any())

    def as_free_speech(self) -> "Evidence":
        window = self.cnn.top_window
        cnn = replace(self.cnn, top_window=window and replace(window, phones=()))
        return replace(self, reading=ReadingSums(), cnn=cnn)
