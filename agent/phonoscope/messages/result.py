"""One analysed piece of speech, as it is printed, stored and published.

What could not be measured is None, never NaN. Rates are syllables a second.
"""

import uuid
from datetime import UTC, datetime
from typing import Annotated, Literal, NamedTuple, dataclass_transform

import msgspec

from phonoscope.messages.reasons import ReasonCode

Task = Literal["free", "reading", "word", "vowel", "ddk"]
Verdict = Literal["typical", "atypical", "inconclusive"]
ContributionName = Literal["consonants", "precision", "movement", "timing", "cnn"]
Direction = Literal["better", "worse", "no_reliable_change"]
SubsystemName = Literal["articulation", "voice", "rate", "prosody"]
SubsystemState = Literal["outside", "open", "within", "measured", "not_tested"]
WordStatus = Literal["clear", "unclear", "missing"]
ContrastName = Literal["voicing", "nasality", "manner", "place", "vowel_height"]

TYPICAL_CAVEAT = "Mild disorders can be missed."
VOICE_CAVEAT = "This is of the voice only. It says nothing of speech, or of the brain."
NOT_A_DIAGNOSIS = "A screening aid for research: not a diagnosis, and not a medical device."


@dataclass_transform(frozen_default=True, kw_only_default=True, field_specifiers=(msgspec.field,))
class Record(msgspec.Struct, frozen=True, kw_only=True):
    """Readers skip fields that they do not know, so that a later release may add some."""


class Shown(NamedTuple):
    """Marks a field of one of a result's parts as a measure, which reports and exports list."""

    label: str
    unit: str
    spec: str
    """How its numbers are formatted."""


_RATE = "syllables/s"


class Reason(Record, kw_only=True):
    code: str
    """A `ReasonCode`, or one from a later release."""
    text: str


class Contribution(Record, kw_only=True):
    """One kind of evidence's part in the score."""

    name: ContributionName
    z: float
    """Standard deviations from healthy speech, positive towards disorder."""
    weight: float
    points: float
    """The points add up to the evidence, which is compared with `Screening.threshold`."""


class Screening(Record, kw_only=True):
    verdict: Verdict
    score: float | None = None
    """From 0 to 1, and 0.5 at the threshold. It ranks; it is not a probability of disease."""
    cnn: float | None = None
    """The CNN's own probability."""
    reasons: tuple[Reason, ...] = ()
    contributions: tuple[Contribution, ...] = ()
    threshold: float | None = None

    def has_reason(self, *codes: str) -> bool:
        return any(reason.code in codes for reason in self.reasons)

    @property
    def is_outside_norms(self) -> bool:
        """Also where that is short of `atypical`, or a declared accent may explain it."""
        doubts = (ReasonCode.BORDERLINE, ReasonCode.ACCENT_OR_DISORDER)
        return self.verdict == "atypical" or self.has_reason(*doubts)


class Severity(Record, kw_only=True):
    """How far the speech is from healthy speech, with a 95% interval. It is no clinical grade.

    About 0 is the healthy mean, 60 is where a moderate disorder lies, and 100 is never reached.
    """

    value: float
    low: float
    high: float


class Feature(Record, kw_only=True):
    proportion: float
    """The share of speech frames that have the feature."""
    ratio: float | None = None
    """`proportion` over the healthy mean."""
    z: float | None = None
    precision: float | None = None
    """The feature's mean posterior in the prompt's phones that call for it."""
    ratio_sd: float | None = None
    """The healthy standard deviation, over the healthy mean."""


class Range(Record, kw_only=True):
    """Healthy speech of this text, length and recording quality: the mean and the middle 95%."""

    mean: float
    low: float
    high: float


class Contrast(Record, kw_only=True):
    """How far apart the speaker keeps two classes of sound. `manner` is stop against fricative."""

    d_prime: float
    norm: Range
    z: float
    tokens: int
    """Of the rarer class."""
    lost: bool
    """Well below the healthy range."""


class Profile(Record, kw_only=True):
    deviation: Annotated[float | None, Shown("Distance from the norms", "SD", ".1f")]
    """The overall distance from the norms, in standard deviations."""
    features: dict[str, Feature]
    precision: Annotated[float | None, Shown("Precision of sounds", "", ".2f")] = None
    """The mean posterior of the prompt's phones or, with no prompt, of the likeliest phones."""
    precision_norm: Range | None = None
    movement: Annotated[float | None, Shown("Articulatory movement", "per s", ".0f")] = None
    """How fast the spectrum's shape changes, which follows how far and fast the mouth moves."""
    movement_norm: Range | None = None
    contrasts: dict[ContrastName, Contrast | None] = {}
    """None where the text has too few of the sounds. Empty without a text."""


class Timing(Record, kw_only=True):
    articulation_rate: Annotated[float | None, Shown("Articulation rate", _RATE, ".1f")]
    """Pauses left out."""
    speech_rate: Annotated[float | None, Shown("Speech rate, with pauses", _RATE, ".1f")]
    """Pauses included."""
    pause_ratio: Annotated[float | None, Shown("Time spent in pauses", "", ".0%")]
    pauses: Annotated[int | None, Shown("Pauses", "", "d")] = None
    mean_pause_s: Annotated[float | None, Shown("Mean pause", "s", ".2f")] = None
    syllables: Annotated[int | None, Shown("Syllables", "", "d")] = None
    articulation_rate_norm: Range | None = None


class Voice(Record, kw_only=True):
    f0_hz: Annotated[float | None, Shown("Pitch (F0)", "Hz", ".0f")] = None
    f0_sd_semitones: Annotated[float | None, Shown("Pitch variation", "semitones", ".1f")] = None
    loudness_sd_db: Annotated[float | None, Shown("Loudness variation", "dB", ".1f")] = None
    jitter_percent: Annotated[float | None, Shown("Jitter", "%", ".2f")] = None
    shimmer_percent: Annotated[float | None, Shown("Shimmer", "%", ".1f")] = None
    hnr_db: Annotated[float | None, Shown("Harmonics to noise (HNR)", "dB", ".1f")] = None
    cpps_db: Annotated[float | None, Shown("Cepstral peak (CPPS)", "dB", ".1f")] = None
    phonation_s: Annotated[float | None, Shown("Phonation time", "s", ".1f")] = None
    dysphonia: Annotated[float | None, Shown("Hoarseness (dysphonia)", "of 100", ".0f")] = None
    """An estimate of clinicians' CAPE-V rating of the voice. It says nothing of the cause."""
    dysphonia_from: Literal["vowel", "speech", "both"] | None = None
    dysphonia_norm: Range | None = None
    f0_hz_norm: Range | None = None
    jitter_percent_norm: Range | None = None
    shimmer_percent_norm: Range | None = None
    hnr_db_norm: Range | None = None
    cpps_db_norm: Range | None = None
    norms_source: str | None = None
    """Whom the ranges describe, and where they come from."""
    reasons: tuple[Reason, ...] = ()
    """Why a measure that the task should give is None."""


class Repetition(Record, kw_only=True):
    """Syllable repetition (diadochokinesis)."""

    syllables: Annotated[int, Shown("Syllables repeated", "", "d")]
    rate: Annotated[float | None, Shown("Repetition rate", _RATE, ".1f")]
    irregularity_percent: Annotated[float | None, Shown("Irregularity", "%", ".0f")]
    """The standard deviation of the time between syllables, over its mean."""
    rate_norm: Range | None = None
    irregularity_percent_norm: Range | None = None
    norms_source: str | None = None


class Cell(Record, kw_only=True):
    coefficient: int
    start_s: float
    end_s: float
    weight: float


class TimedPhone(Record, kw_only=True):
    phone: str
    start_s: float
    end_s: float


class Explanation(Record, kw_only=True):
    """LIME on one window. Positive weights push the CNN's logit towards `patient`."""

    evaluations: int
    fit: float
    """The weighted R² of the linear model."""
    weights: tuple[tuple[float, ...], ...]
    """13 coefficients by 11 time bins."""
    top: tuple[Cell, ...]
    start_s: float
    end_s: float
    cnn: float
    """The CNN's probability for this window alone."""
    phones: tuple[TimedPhone, ...] = ()
    """Only for a prompt that was read: the phones of other speech would give away its words."""


class Quality(Record, kw_only=True):
    snr_db: Annotated[float | None, Shown("Speech above noise", "dB", ".0f")] = None
    clarity_db: Annotated[float | None, Shown("Room clarity (C50)", "dB", ".0f")] = None
    """An estimate of the room's C50. Lower is more reverberant."""
    bandwidth_hz: Annotated[float | None, Shown("Bandwidth", "Hz", ",.0f")] = None
    clipped_ratio: Annotated[float | None, Shown("Clipped", "", ".1%")] = None
    lost_s: Annotated[float, Shown("Audio lost", "s", ".1f")] = 0.0
    """Audio that the microphone or a full queue dropped."""
    background_db: Annotated[float | None, Shown("Speech above other talk", "dB", ".0f")] = None
    """An estimate. Over 35, nobody else was heard."""


class WordSound(Record, kw_only=True):
    phone: str
    precision: float
    """The phone's mean posterior, from 0 to 1."""
    clear: bool


class PromptWord(Record, kw_only=True):
    text: str
    """As it was written in the prompt, with its punctuation."""
    start_s: float | None
    end_s: float | None
    precision: float | None
    """The mean over its sounds. With the times, None for a missing word."""
    status: WordStatus
    sounds: tuple[WordSound, ...] = ()


class Prompt(Record, kw_only=True):
    text: str | None
    """None where readings of several texts are pooled."""
    match: Annotated[float | None, Shown("Match with the prompt", "", ".2f")] = None
    """Near 1 for the right text read clearly, and near 0 for another text."""
    guessed_words: tuple[str, ...] = ()
    """Outside the dictionary: pronounced from their spelling, and left out of `precision`."""
    words: tuple[PromptWord, ...] = ()
    """One for each word of the text, in order. Empty where recordings are pooled."""
    clear_ratio: Annotated[float | None, Shown("Words that were clear", "", ".0%")] = None


class Span(Record, kw_only=True):
    """A stretch of time, in seconds from the start of the recording."""

    start_s: float
    end_s: float


class Speaker(Record, kw_only=True):
    """One of the voices in a recording. It says nothing about who that is."""

    number: int
    """From 1, in the order in which they first spoke."""
    verdict: Verdict
    speech_s: float
    turns: tuple[Span, ...]
    """Empty where recordings are pooled."""


class Shift(Record, kw_only=True):
    """One measure against the person's own baseline."""

    measure: str
    value: float
    baseline: float
    sd: float
    z: float
    """Positive towards disorder."""


class Comparison(Record, kw_only=True):
    state: Literal["unchanged", "changed", "suspended"]
    baseline: str
    """The baseline's id."""
    shifts: tuple[Shift, ...] = ()
    reasons: tuple[Reason, ...] = ()


class Subsystem(Record, kw_only=True):
    """What was found of one part of speech production."""

    name: SubsystemName
    state: SubsystemState
    """Outside or within the healthy range; `open` if that is unsure; `measured` without a range."""
    text: str


class Retest(Record, kw_only=True):
    """By how much a sample of this length and recording quality varies from visit to visit.

    Each is one standard deviation, as a share of the healthy mean or, for the rate, of its own.
    """

    prompted: bool
    """Whether precision was measured against a text."""
    precision: float
    articulation_rate: float


class MeasureChange(Record, kw_only=True):
    measure: str
    """Its path in a result, such as `profile.precision`."""
    then: float
    now: float
    state: Direction | None = None
    """None where the measure's test-retest error is not known."""
    z: float | None = None
    """The change over its test-retest error, positive towards disorder."""
    least: float | None = None
    """About the smallest change that would be reliable, in the measure's own unit."""


class Visit(Record, kw_only=True):
    """Names another result."""

    id: str
    time: datetime
    source: str
    session: str | None = None
    verdict: Verdict


class Change(Record, kw_only=True):
    """This result against an earlier visit's."""

    earlier: Visit
    state: Literal[Direction, "not_comparable"]
    """`worse` if any measure is."""
    measures: tuple[MeasureChange, ...] = ()
    reasons: tuple[Reason, ...] = ()


class Envelope(Record, kw_only=True, tag_field="type"):
    """What every stored message carries."""

    schema: Literal[1] = 1
    id: str = msgspec.field(default_factory=lambda: str(uuid.uuid4()))
    device: str | None = None
    subject: str | None = None
    time: datetime = msgspec.field(default_factory=lambda: datetime.now(UTC))
    """When the speech was captured."""
    stream: str | None = None
    """Names one run of sequence numbers. A fresh or restored state directory starts a new one."""
    sequence: int | None = None
    """Counts a device's messages from 1, so that a gap shows."""
    late: bool = False
    omitted: tuple[str, ...] = ()
    """The parts, such as `explanation`, that were left out to fit a broker's limit on size."""
    clock_trusted: bool | None = None
    bundle: str
    norms: str


class Result(Envelope, kw_only=True, tag="result"):
    source: str
    task: Task
    session: str | None = None
    """From a manifest's column of that name."""
    language: str | None = None
    channel: int | None = None
    """From 1. None where the channels were mixed, or recordings are pooled."""
    stretches: tuple[Span, ...] = ()
    """The parts of the file that were screened, if not all. Times count from the file's start."""
    duration_s: float
    speech_s: float
    screening: Screening
    severity: Severity | None = None
    profile: Profile | None = None
    timing: Timing | None = None
    voice: Voice | None = None
    repetition: Repetition | None = None
    explanation: Explanation | None = None
    quality: Quality = Quality()
    prompt: Prompt | None = None
    unclear: tuple[Span, ...] = ()
    """The stretches of unprompted speech that were least clear. They give away no words."""
    turns: tuple[Span, ...] = ()
    """When this result's voice spoke."""
    voices: tuple[Speaker, ...] = ()
    """Everyone who spoke, if there were several. The rest of the result is of one of them."""
    voice_number: int | None = None
    """Which of `voices` that is."""
    comparison: Comparison | None = None
    retest: Retest | None = None
    """None without a verdict on words or connected speech, or with models that lack its file."""
    change: Change | None = None
    """Only from `analyze --compare`."""
    microphone: str | None = None
    exam: str | None = None
    """The id of the exam that this is a step of."""
    step: str | None = None

    @property
    def screens_speech(self) -> bool:
        """A vowel's verdict is of the voice alone, and repetition has none."""
        return self.task not in ("vowel", "ddk")

    @property
    def title(self) -> str:
        """The source, and which part of it."""
        parts = [self.source]
        if self.channel:
            parts.append(f"channel {self.channel}")
        if stretches := self.stretches:
            count = f"{len(stretches)} stretches from " if stretches[1:] else ""
            parts.append(f"{count}{stretches[0].start_s:.9g} to {stretches[-1].end_s:.9g} s")
        if self.voice_number:
            parts.append(f"voice {self.voice_number}")
        return ", ".join(parts)
