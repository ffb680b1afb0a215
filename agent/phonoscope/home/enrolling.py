"""From someone's consent and a minute of their speech to their voiceprint and first baseline."""

import re
import unicodedata
import uuid
from collections.abc import Iterable, Sequence
from itertools import chain, compress

from phonoscope.core import PhonoscopeError
from phonoscope.device.clock import Moment, Stamp
from phonoscope.home import changes, wording
from phonoscope.home.baseline import Baseline, BaselineStats, basis_id, stats
from phonoscope.home.records import Consent, Enrolment, load_enrolments, load_state
from phonoscope.home.voices import Talk, Traits, Voices
from phonoscope.measures.evidence import Evidence
from phonoscope.measures.utterance import SAMPLE_S, Utterance
from phonoscope.messages import Alert
from phonoscope.messages.reasons import ReasonCode
from phonoscope.messages.result import Reason
from phonoscope.pipeline.analyzer import Analyzer
from phonoscope.store import Store
from phonoscope.verdict import usability

STATEMENT = (
    "This device will listen to the room, and compare my speech with how I usually speak. It keeps "
    "a voiceprint and measures of my speech, but no audio and no words. It sends those measures, "
    "and alerts, to whoever its broker admits. It screens other voices without keeping them, in "
    "case one is mine. It is a research aid, and can miss an emergency. I can withdraw at any "
    "time, and have what it keeps erased."
)
INSTRUCTION = (
    "Sit where you usually sit, and talk as you usually talk: about your day, your family or a "
    "holiday. Do not read. Nobody else should speak."
)
_NOT_TYPICAL = (
    "This speech does not screen as typical. It is now the baseline, so only a change from it will "
    "raise an alert. If it is not how the person usually speaks, get medical help."
)
_LONGEST_NAME = 200

# One of these makes an answer a statement.
_TELLING = re.compile(
    r"(dis)?agree[sd]?|consent(s|ed|ing)?|accept(s|ed)?|refus(e[sd]?|al)|declin(e[sd]?|ing)"
    r"|den(ied|ies)|(object|reject)(s|ed)?|withdr(aws?|awn|ew)|withheld|revoked?|permission"
    r"|not|cannot|(do|does|did|would)nt|.+n't|wants?|unable|unwilling|nobody"
    r"|nicht|einverstanden|d'accord|acepto|acuerdo|consiento|quiero|concordo|acconsento"
    r"|не|согласен|согласна|.*(同意|拒绝|拒否|동의하|동의합|أوافق).*"
)
# These make no name by themselves, but some are part of one, as in No Min-woo or Never Moyo.
_FILLER = re.compile(
    r"n+o*|y|yes|yeah|yep|nope|nah|never|ok|okay|sure|fine|true|false|none|null|nil|n/?a|tb[cd]"
    r"|unknown|anonymous|pending|given|verbal|name|patient|self|i|me|it|one|way|thanks?|you|please"
    r"|stop|cancel|quit|exit|skip|later|maybe|opt|out|leave|alone|go|away|absolutely"
    r"|ja|nein|danke|nee|nej|nei|nie|oui|non|merci|s[iíì]|gracias|grazie|n[aã]o|hay[i\u0131]r"
    r"|да|нет|ні|όχι|لا|نعم|לא|नहीं|不|不要|否|是|はい|いいえ|아니요|아니오|không"
)

LEAST_S, WANTED_S, MOST_S = 20.0, 60.0, 600.0
"""Of speech, pauses left out. Chosen for what can be asked of a person, not fitted."""
PATIENCE_S = 300.0
"""For how long a microphone is listened to. Chosen likewise."""
_MOST_FOREIGN = 0.25
"""The share that may be in other voices. Chosen to allow for a helper's questions."""


def signature(answer: str | None) -> str:
    """The name in an answer. Giving one is the agreement, so anything else is refused."""
    name = " ".join((answer or "").split())
    if not name:
        raise PhonoscopeError(
            "nobody was enrolled, since there is no consent; once the person has agreed to the "
            "statement above, give --consent NAME"
        )
    if not may_be_name(name):
        raise PhonoscopeError(
            "nobody was enrolled: that is not a name. Giving a name is the agreement, so if the "
            "person agrees, give only their full name, or that of whoever may agree for them "
            "(--consent NAME). If they do not agree, do not enrol them"
        )
    return name


def may_be_name(text: str) -> bool:
    if len(text) > _LONGEST_NAME or any(unicodedata.category(c) in ("Cc", "Cs") for c in text):
        return False
    plain = unicodedata.normalize("NFKC", text).lower().replace("\u2019", "'")
    pieces = (piece.strip("'") for piece in re.split(r'[\s,.;:!?"“”()<>_。、-]+', plain))
    words = [piece for piece in pieces if any(map(str.isalpha, piece))]
    return not (any(map(_TELLING.fullmatch, words)) or all(map(_FILLER.fullmatch, words)))


class Enroller:
    """Keeps sums of each sample, and no audio."""

    def __init__(self, analyzer: Analyzer, now: Moment) -> None:
        self._analyzer, self._now = analyzer, now
        self._voices = Voices(analyzer)
        self._samples: list[Talk] = []
        self._open: dict[int, Talk] = {}
        self.fault: Reason | None = None
        """Why the last sample that was left out could not be used."""

    @property
    def speech_s(self) -> float:
        return sum(talk.evidence.speech_s for talk in self._samples)

    @property
    def heard_s(self) -> float:
        """With the sample that is still open, and may yet be left out."""
        open_s = (talk.evidence.speech_s for talk in self._open.values())
        return self.speech_s + max(open_s, default=0.0)

    def hear(self, utterances: Iterable[Utterance]) -> None:
        for turn in chain.from_iterable(map(self._voices.turns, utterances)):
            talk = self._open.setdefault(turn.speaker, Talk(self._now))
            talk.join(turn, self._voices.traits(turn), self._now)
            if talk.evidence.speech_s >= SAMPLE_S:
                self._close(turn.speaker)
            if self.speech_s >= MOST_S:
                return

    def _close(self, speaker: int) -> None:
        talk, limits = self._open.pop(speaker), self._analyzer.rules.limits
        if faults := usability.recording_faults(talk.evidence, limits):
            self.fault = faults[0]
        elif not usability.shortage(talk.evidence, limits):
            self._samples.append(talk)

    def _one_voice(self) -> list[Talk]:
        """Leaves out the samples that are unlike the rest, such as a helper's question."""
        similarity = self._voices.encoder.similarity
        voices = [talk.traits.voice.embedding for talk in self._samples]
        alike = [[similarity(one, other, "another_day") >= 0 for other in voices] for one in voices]
        return list(compress(self._samples, max(alike, key=sum)))

    def finish(self, subject: str, consent: Consent, microphone: str | None = None) -> Enrolment:
        for speaker in list(self._open):
            self._close(speaker)
        if self.speech_s < LEAST_S:
            advice = self.fault.text if self.fault else "Record a minute of everyday talk."
            raise PhonoscopeError(
                f"nobody was enrolled: {self.speech_s:.0f} s of usable speech was heard, and "
                f"{LEAST_S:.0f} s is needed. {advice}"
            )
        samples, analyzer = self._one_voice(), self._analyzer
        evidence = sum((talk.evidence for talk in samples), Evidence())
        if evidence.speech_s < (1 - _MOST_FOREIGN) * self.speech_s:
            raise PhonoscopeError(
                "nobody was enrolled: more than one voice seems to be speaking. Let the person "
                "speak alone, with the television off."
            )
        traits = sum((talk.traits for talk in samples), Traits())
        screening = analyzer.screener.judge(evidence, source="").screening
        return Enrolment(
            id=str(uuid.uuid4()),
            subject=subject,
            made=Stamp(time=self._now.time, trusted=self._now.trusted, watched_s=0.0),
            consent=consent,
            bundle=analyzer.bundle.id,
            norms=analyzer.norms.id,
            basis=basis_id(analyzer.bundle, analyzer.norms),
            voice_model=self._voices.model.id,
            microphone=microphone,
            voiceprint=self._voices.model.voiceprint(traits.voiceprint),
            embedding=self._voices.stored(traits.voice.embedding),
            level_db=traits.voice.level_db if traits.voice.seconds else None,
            speech=sum((stats(talk.evidence, analyzer.norms) for talk in samples), BaselineStats()),
            within_norms=screening.has_reason(ReasonCode.WITHIN_NORMS, ReasonCode.CANNOT_RULE_OUT),
        )


def against_earlier(enrolment: Enrolment, store: Store, analyzer: Analyzer) -> Sequence[Reason]:
    """How a new enrolment differs from the first, so that it hides no decline."""
    if not (earlier := load_enrolments(store, enrolment.subject)):
        return []
    first = min(earlier, key=lambda each: not each.is_measured_by(analyzer))
    alike = not Voices(analyzer).are_different(first, enrolment)
    sessions = [first.speech, *load_state(store, first).learned]
    baseline = Baseline(sessions, other_models=not first.is_measured_by(analyzer))
    change = baseline.change([enrolment.speech])
    found = wording.findings(change.shifts) if change.score >= changes.CHANGED else []
    return found if alike else [*found, wording.OTHER_VOICE]


def cautions(enrolment: Enrolment, store: Store, analyzer: Analyzer) -> list[str]:
    """What whoever enrols a person should be told. Ask before the enrolment is saved."""
    differences = against_earlier(enrolment, store, analyzer)
    texts = [f"Against the earlier baseline, which is kept: {each.text}" for each in differences]
    return texts if enrolment.within_norms else [*texts, _NOT_TYPICAL]


def trial_alert(enrolment: Enrolment) -> Alert:
    """Shows that alerts reach someone. It repeats, like any other, until it is acknowledged."""
    return Alert(
        subject=enrolment.subject,
        bundle=enrolment.bundle,
        norms=enrolment.norms,
        kind="test",
        episode=enrolment.id,
        urgent=False,
        reasons=(wording.TEST,),
    )
