"""The code of every reason that a result, an exam summary, an alert or a device's health gives."""

from enum import StrEnum, auto


class ReasonCode(StrEnum):
    """A message holds a plain string, so that a reader accepts a later release's codes."""

    # A verdict
    WITHIN_NORMS = auto()
    WEAK_CONSONANTS = auto()
    IMPRECISE_ARTICULATION = auto()
    SLOW_SPEECH = auto()
    CNN_PATTERN = auto()
    BORDERLINE = auto()
    CANNOT_RULE_OUT = auto()
    DESPITE_RECORDING = auto()
    ACCENT_OR_DISORDER = auto()
    ACCENT_POSSIBLE = auto()

    # Audio or a text that cannot support a verdict
    NO_SPEECH = auto()
    TOO_LITTLE_SPEECH = auto()
    TOO_NOISY = auto()
    TOO_REVERBERANT = auto()
    NARROW_BAND = auto()
    CLIPPED = auto()
    GATED = auto()
    WHISPERED = auto()
    MUSIC = auto()
    BACKGROUND_SPEECH = auto()
    SEVERAL_VOICES = auto()
    TEXT_MISMATCH = auto()
    TEXT_UNVERIFIED = auto()
    NO_NORMS = auto()
    NO_NORMS_FOR_LANGUAGE = auto()
    UNKNOWN_LANGUAGE = auto()

    # The voice
    TOO_LITTLE_VOICE = auto()
    APERIODIC_VOICE = auto()
    NO_CLEAR_VOICE = auto()
    NOT_A_VOWEL = auto()
    CLEAR_VOICE = auto()
    HOARSE_VOICE = auto()
    BORDERLINE_VOICE = auto()
    PROCESSED_AUDIO = auto()
    NOT_REPETITION = auto()

    # Exams
    NO_RESPONSE = auto()
    WRONG_WORDS = auto()
    ANSWERS_MISSED = auto()
    TWO_VOICES = auto()
    VOICE_IN_DOUBT = auto()
    EXTRA_SPEECH = auto()
    TOO_EARLY = auto()
    MICROPHONE_FAILED = auto()
    INTERRUPTED = auto()
    STOPPED = auto()
    RETRIED = auto()
    DISCARDED = auto()

    # Two visits
    OTHER_MODELS = auto()
    OTHER_TASK = auto()
    NOT_MEASURED = auto()
    NO_RETEST_ERROR = auto()

    # Home monitoring
    SLOWER = auto()
    WEAKER_CONSONANTS = auto()
    LESS_PRECISE = auto()
    TURNED_ATYPICAL = auto()
    WORSENED = auto()
    LAST_TYPICAL = auto()
    EXAM_REQUESTED = auto()
    BRIEF_RESPONSE = auto()
    CHANGED_RESPONSE = auto()
    NOT_HEARD = auto()
    SUBJECT_NOT_HEARD = auto()
    NOT_ENROLLED = auto()
    OTHER_VOICE = auto()
    UNKNOWN_VOICE = auto()
    ONLY_OTHER_VOICES = auto()
    REBUILDING_BASELINE = auto()
    NEW_MODEL = auto()
    NEW_MICROPHONE = auto()
    NEW_ROOM = auto()
    TEST = auto()

    # A device's health
    MICROPHONE = auto()
    SPEAKER = auto()
    BUTTON = auto()
    STORE = auto()
    STORE_DAMAGED = auto()
    BROKER = auto()
