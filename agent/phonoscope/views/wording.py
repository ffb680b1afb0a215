"""Numbers, times and names, as they are shown to a clinician."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from markupsafe import Markup, escape

from phonoscope.messages import AlertKind
from phonoscope.messages.reasons import ReasonCode
from phonoscope.messages.result import (
    TYPICAL_CAVEAT,
    VOICE_CAVEAT,
    Change,
    ContrastName,
    ContributionName,
    Reason,
    Result,
    SubsystemState,
    Task,
    Verdict,
)

MISSING = "\N{EN DASH}"
MINUS = "\N{MINUS SIGN}"


def number(value: float | None, spec: str = ".2f") -> str:
    return MISSING if value is None else format(value, spec).replace("-", MINUS)


def moment(time: datetime) -> str:
    """In this machine's time zone, which is named."""
    local = time.astimezone()
    return f"{local.day} {local:%b %Y, %H:%M %Z}"


def span(length: timedelta) -> str:
    seconds = abs(length.total_seconds())
    if seconds >= 2 * 86400:
        return f"{seconds // 86400:.0f} days"
    if seconds >= 3600:
        return f"{seconds // 3600:.0f} h"
    return f"{seconds // 60:.0f} min" if seconds >= 60 else "under 1 min"


def prose(text: str) -> Markup:
    """A reason is written for a terminal too, with its commands in backticks."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


# A tablet's keyboard curls an apostrophe, and Unicode takes no stroke off a letter.
_PLAIN = str.maketrans(
    dict(zip("\u2018\u2019\u02bc\u2010\u2013\u2014øłđħ\u0131", "'''---oldhi", strict=True))
    | {"æ": "ae", "œ": "oe"}
)


def folded(name: str) -> str:
    """Without case, accents, unseen marks or spare spaces, so that "muller" finds Müller."""
    letters = unicodedata.normalize("NFKD", name.casefold()).translate(_PLAIN)
    seen = (c for c in letters if not unicodedata.combining(c) and unicodedata.category(c) != "Cf")
    return " ".join("".join(seen).split())


class SoundClass(NamedTuple):
    plain: str
    examples: str


SOUND_CLASSES = {
    "sonorant": SoundClass("open airway", "ah, m, l"),
    "syllabic": SoundClass("vowels", "ah, ee, oo"),
    "consonantal": SoundClass("consonants", "p, t, s"),
    "high": SoundClass("tongue raised", "ee, oo, k"),
    "back": SoundClass("tongue drawn back", "oo, ah, g"),
    "front": SoundClass("tongue forward", "ee, eh"),
    "low": SoundClass("jaw open", "ah, eye"),
    "round": SoundClass("lips rounded", "oo, oh, w"),
    "tense": SoundClass("long vowels", "ee, ay, oo"),
    "anterior": SoundClass("at lips or teeth", "p, f, t"),
    "coronal": SoundClass("tongue tip raised", "t, d, n"),
    "voice": SoundClass("voiced", "b, d, z"),
    "continuant": SoundClass("air flows on", "f, s, l"),
    "nasal": SoundClass("through nose", "m, n, ng"),
    "strident": SoundClass("hissing", "s, z, sh"),
}
TASKS: dict[Task, str] = {
    "free": "Free speech",
    "reading": "Prompted speech",
    "word": "Single words",
    "vowel": "Sustained vowel",
    "ddk": "Syllable repetition",
}
HEADLINES: dict[Verdict, str] = {
    "typical": "No sign of a speech disorder was found",
    "atypical": "The speech shows signs of a motor speech disorder",
    "inconclusive": "No verdict can be given",
}


class Outcome(NamedTuple):
    label: str
    tone: str
    """The CSS class that colours it: a verdict, or `plain`."""
    headline: str = ""


class ContrastTitle(NamedTuple):
    plain: str
    examples: str

    @property
    def title(self) -> str:
        return f"{self.plain} ({self.examples})"


MEASURED = Outcome("Measured", "plain", "This task is measured, and gives no verdict")
# A clear voice is not green, since it clears nobody's speech.
_VOICES: dict[Verdict, Outcome] = {
    "typical": Outcome("Voice clear", "plain", "The voice does not sound hoarse"),
    "atypical": Outcome("Voice hoarse", "atypical", "The voice sounds hoarse"),
    "inconclusive": Outcome("Voice borderline", "inconclusive", "The voice may be a little hoarse"),
}
CONTRASTS: dict[ContrastName, ContrastTitle] = {
    "voicing": ContrastTitle("voicing", "p/b, s/z"),
    "nasality": ContrastTitle("nasality", "m/b, n/d"),
    "manner": ContrastTitle("stop against fricative", "t/s"),
    "place": ContrastTitle("place", "t/k"),
    "vowel_height": ContrastTitle("vowel height", "ee/ah"),
}
SUBSYSTEM_STATES: dict[SubsystemState, Outcome] = {
    "outside": Outcome("Outside the healthy range", "atypical"),
    "open": Outcome("Uncertain", "inconclusive"),
    "within": Outcome("In the healthy range", "typical"),
    "measured": Outcome("Measured only", "plain"),
    "not_tested": Outcome("Not tested", "plain"),
}
OBSERVED = {
    "heard": "heard",
    "another_answer": "another answer",
    "no_answer": "no answer",
    "unsure": "unsure",
    "not_asked": "not asked",
}
CHANGES = {
    "worse": Outcome("Worse", "atypical"),
    "better": Outcome("Better", "typical"),
    "no_reliable_change": Outcome("No reliable change", "plain"),
    "not_comparable": Outcome("Not comparable", "plain"),
}
CONTRIBUTIONS: dict[ContributionName, str] = {
    "consonants": "Weak consonants",
    "precision": "Imprecise sounds",
    "movement": "Reduced movement",
    "timing": "Slow articulation",
    "cnn": "Sound pattern (CNN)",
}
ALERTS: dict[AlertKind, str] = {
    "sudden_change": "Sudden change",
    "unknown_voice": "Atypical speech in an unknown voice",
    "drift": "Slow change",
    "not_heard": "Not heard for too long",
    "exam": "Exam alert",
    "suspended": "Comparison suspended",
    "test": "Test alert",
}
LIMITS = (
    "A typical result does not rule out a stroke or any other illness. Mild disorders can be "
    "missed. Where a stroke is suspected, call the emergency services whatever this says.",
    "The models are for English, and were never tried on patients with a stroke or a brain injury.",
    "A strong accent, tiredness, alcohol, missing teeth or a poor recording can look like a "
    "disorder.",
    "The verdict is of the sound of speech alone: not language, understanding or swallowing.",
)
TERMS = {
    "SD": "Standard deviation: the usual spread among healthy speakers. Few lie beyond 2 SD.",
    "Precision": "How surely a model of healthy English recognises each sound, from 0 to 1.",
    "Score": "The points on a scale from 0 to 1, where 0.5 is the threshold. It is no probability.",
    "d\N{PRIME}": "How far apart the speaker keeps two classes of sound. At 0 they are the same.",
    "CNN": "A neural network that rates each second by its likeness to patients' speech.",
    "MFCC": "Numbers that describe the sound, from its loudness (row 0) to its fine detail.",
    "LIME": "Hides parts of the CNN's input to see which matter. A fit of 1 explains it fully.",
    "CPPS, HNR": "How clearly the voice's pitch stands out from its noise. Lower is hoarser.",
    "Jitter, shimmer": "How much pitch and loudness waver from one cycle of the voice to the next.",
    "C50": "Direct sound against echo. Lower means a more echoing room.",
}


def outcome(result: Result) -> Outcome:
    """A finding short of a verdict, or a task that gives none, must not read like a failed take."""
    screening, verdict = result.screening, result.screening.verdict
    is_rated = verdict != "inconclusive" or screening.has_reason(ReasonCode.BORDERLINE_VOICE)
    if result.task == "vowel" and is_rated:
        return _VOICES[verdict]
    if {reason.code for reason in screening.reasons} == {ReasonCode.NO_NORMS}:
        return MEASURED
    headline = HEADLINES[verdict]
    if verdict == "inconclusive" and screening.is_outside_norms:
        headline = "The speech is outside the healthy range, and the cause is open"
    elif screening.has_reason(ReasonCode.CANNOT_RULE_OUT):
        headline = "A disorder cannot be ruled out from this recording"
    return Outcome(verdict.capitalize(), verdict, headline)


def change_outcome(change: Change) -> Outcome:
    """Values whose error is not known can still be set side by side."""
    if change.state == "not_comparable" and change.measures:
        return Outcome("Change not judged", "plain")
    return CHANGES[change.state]


def tally(results: Iterable[Result]) -> dict[Outcome, int]:
    """By label, the gravest first."""
    counts = Counter(outcome(result)._replace(headline="") for result in results)
    tones = ("atypical", "inconclusive", "typical", "plain")
    return dict(sorted(counts.items(), key=lambda item: tones.index(item[0].tone)))


def caveat(result: Result) -> str:
    """What must be said wherever this verdict is."""
    if outcome(result) in _VOICES.values():
        return VOICE_CAVEAT
    return TYPICAL_CAVEAT if result.screening.verdict == "typical" else ""


def plain_reasons(reasons: Sequence[Reason]) -> Sequence[Reason]:
    """Page 1 leaves the CNN to the technical page, unless it is the only reason."""
    return [reason for reason in reasons if reason.code != ReasonCode.CNN_PATTERN] or reasons


def task_title(result: Result) -> str:
    return TASKS[result.task] + (f" ({result.step})" if result.step else "")


def cnn_part(result: Result) -> str:
    """How much the CNN counted in the verdict."""
    screening = result.screening
    cnn = next((part for part in screening.contributions if part.name == "cnn"), None)
    if cnn is None or screening.threshold is None:
        return "No verdict was given, so the CNN counted for nothing."
    if not cnn.weight:
        return "The CNN has no weight in this verdict: its map is for information only."
    points = number(cnn.points, "+.2f")
    whole = sum(abs(part.points) for part in screening.contributions)
    share = abs(cnn.points) / whole if whole else 0.0
    return (
        f"The CNN counted for {share:.0%} of the evidence in this verdict: {points} "
        f"points, where more than {screening.threshold:.2f} in all is atypical."
    )
