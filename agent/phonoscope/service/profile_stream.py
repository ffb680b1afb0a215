"""The phonological profile as a stream, sampled so sparsely that it gives away no words."""

import time
from collections import OrderedDict, deque
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from phonoscope.core.arrays import Doubles, Floats, Mask
from phonoscope.core.phonology import FEATURES
from phonoscope.device import mute
from phonoscope.home import HomeMonitor
from phonoscope.measures.utterance import Utterance
from phonoscope.messages import encode, topics
from phonoscope.messages.live_profile import LiveProfile
from phonoscope.models.posteriors import FRAME_S
from phonoscope.mqtt.connection import Publication
from phonoscope.pipeline.analyzer import Analyzer
from phonoscope.service.microphone_source import MicrophoneSource
from phonoscope.speakers.diarization import MOST_VOICES
from phonoscope.text.language import language_code, place_spoken_language

WINDOW_S, DRAWN = 40, 0.005
"""At these, benchmarks/PRIVACY.md finds words about as often as chance does. A plain average
of every frame gives some away."""
_FADE = 0.9  # of earlier draws, each second: chosen by hand, to steady the plot
_LEAST_DRAWN = 15  # chosen by hand: the shares of fewer frames are mostly chance
_SECOND = round(1 / FRAME_S)
_MOST_WAITING = 30  # seconds of speech: more than the longest utterance holds


class RecentShares:
    """Each feature's share of one voice's recent speech, from a few frames drawn at random."""

    def __init__(
        self, window_s: int = WINDOW_S, drawn: float = DRAWN, seed: int | None = None
    ) -> None:
        """Each second, it draws the share `drawn` of the last `window_s` of frames."""
        self._drawn, self._rng = drawn, np.random.default_rng(seed)
        self._seconds: deque[Mask] = deque(maxlen=window_s)
        self._begun = np.zeros((0, len(FEATURES)), bool)
        self._detected, self._frames = np.zeros(len(FEATURES)), 0.0

    def add(self, posteriors: Floats) -> Iterator[Doubles | None]:
        """Takes speech frames, (frames, 15), and gives one item for each second they complete."""
        self._begun = np.concatenate([self._begun, posteriors > 0.5])
        while len(self._begun) >= _SECOND:
            second, self._begun = self._begun[:_SECOND], self._begun[_SECOND:]
            self._seconds.append(second)
            window = np.concatenate(self._seconds)
            draw = self._rng.choice(window, round(self._drawn * len(window)), replace=False)
            self._detected = _FADE * self._detected + draw.sum(axis=0)
            self._frames = _FADE * self._frames + len(draw)
            yield (self._detected / self._frames).round(2) if self._frames >= _LEAST_DRAWN else None


def _named(shares: Doubles) -> dict[str, float]:
    return dict(zip(FEATURES, shares.round(3).tolist(), strict=True))


def _healthy(analyzer: Analyzer) -> dict[str, float] | None:
    norms, spoken = analyzer.norms, place_spoken_language(analyzer.config.language)
    if spoken not in (None, language_code(norms.language)):
        return None
    return _named(np.clip([norms.free[name].mean for name in FEATURES], 0, 1))


class ProfileStream:
    """It gets only the speech that `home` may screen."""

    def __init__(
        self,
        analyzer: Analyzer,
        home: HomeMonitor,
        live: MicrophoneSource | None,
        send: Callable[[Publication], None],
        *,
        state_dir: Path,
        device: str,
        subject: str | None,
    ) -> None:
        self._home, self._live, self._send, self._state_dir = home, live, send, state_dir
        self._device, self._subject, self._healthy = device, subject, _healthy(analyzer)
        self._voices: OrderedDict[str | int, RecentShares] = OrderedDict()
        self._waiting: deque[tuple[str | None, Doubles | None]] = deque(maxlen=_MOST_WAITING)
        self._enrolled: tuple[str, ...] = ()
        self._due_at = 0.0

    def hear(self, voice: str | int, utterance: Utterance) -> None:
        """`voice` is an enrolled subject or, where nobody is enrolled, a voice's number."""
        if not self._settle():
            return
        recent = self._voices.setdefault(voice, RecentShares())
        self._voices.move_to_end(voice)
        if len(self._voices) > MOST_VOICES:
            self._voices.popitem(last=False)
        if not self._waiting:
            self._due_at = max(self._due_at, time.monotonic())
        subject = voice if isinstance(voice, str) else self._subject
        for shares in recent.add(utterance.posteriors.features[utterance.speech]):
            self._waiting.append((subject, shares))
        self.publish()

    def publish(self) -> None:
        """An utterance comes whole, and goes out a second at a time. A file's goes at once."""
        self._settle()
        while self._waiting and (not self._live or time.monotonic() >= self._due_at):
            subject, shares = self._waiting.popleft()
            self._due_at += 1
            profile = LiveProfile(
                device=self._device,
                subject=subject,
                shares=None if shares is None else _named(shares),
                healthy=self._healthy,
            )
            self._send(Publication(topics.topic(self._device, topics.PROFILE), encode(profile)))

    def _settle(self) -> bool:
        """Whether it may publish. A mute or a change of consent drops all that was heard."""
        is_open = not self._live or self._live.state == "listening"
        is_allowed = is_open and self._home.listening and not mute.muted(self._state_dir)
        if not is_allowed or self._home.subjects != self._enrolled:
            self._enrolled = self._home.subjects
            self._voices.clear()
            self._waiting.clear()
        return is_allowed
