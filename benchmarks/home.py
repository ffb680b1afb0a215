"""What a television costs a monitored home, against its resident."""

from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks import clock
from benchmarks.breadth import enrolment
from benchmarks.inputs import RATE, Inputs, quiet
from phonoscope.config import HomeConfig
from phonoscope.core.arrays import Floats
from phonoscope.device.clock import Moment
from phonoscope.home import HomeMonitor
from phonoscope.pipeline.analyzer import Analyzer
from phonoscope.service.stream import UtteranceStream
from phonoscope.store import Store

_SPEECH_S = 600
_RESIDENT_RMS = 0.05
_BEHIND_DB = 15


class _Room:
    """Hears as the agent does on a microphone, and at full speed."""

    def __init__(self, analyzer: Analyzer, store: Store) -> None:
        self._home = HomeMonitor(analyzer, store, HomeConfig())
        self._stream = UtteranceStream(analyzer.extractor, measures=False)
        self._seconds = self.messages = 0

    def play(self, sound: Floats) -> None:
        for second in sound.reshape(-1, RATE):
            now = replace(Moment.now(), steady_s=self._seconds)
            for spoken in self._stream.push(second, now, hurried=True):
                self.messages += len(self._home.hear(spoken.utterance, spoken.start))
            self.messages += len(self._home.tick(now))
            self._seconds += 1


def television(analyzer: Analyzer, inputs: Inputs) -> None:
    seconds = inputs.scaled(_SPEECH_S)

    def heard(clips: list[Floats], below_db: float = 0) -> Floats:
        gain = _RESIDENT_RMS * 10 ** (-below_db / 20)
        speech = np.concatenate([clip * np.float32(gain / clip.std()) for clip in clips])
        return np.resize(speech, seconds * RATE) + quiet(seconds * RATE)

    own = [samples for samples, _ in inputs.speaker(0)]
    others = [clip for clip in inputs.utterances if not any(np.array_equal(clip, o) for o in own)]
    state, resident = inputs.folder / "television", heard(own[1::2])
    clock.run([*clock.PHONOSCOPE, *enrolment(inputs.save("resident", heard(own[::2])), state)])
    clock.header("Heard in a monitored home", "CPU per second", "Of the resident's", "Messages")
    with Store(state) as store:
        room, costs = _Room(analyzer, store), []
        room.play(resident[: 60 * RATE])
        for name, sound in {
            "The resident": resident,
            f"A television, {_BEHIND_DB} dB quieter": heard(others, _BEHIND_DB),
            "A television as loud as the resident": heard(others),
        }.items():
            room.messages = 0
            costs.append(clock.cpu_seconds(partial(room.play, sound)) / seconds)
            clock.row(
                name, f"{1000 * costs[-1]:.2f} ms", f"{costs[-1] / costs[0]:.2f}", room.messages
            )
            room.play(quiet(60 * RATE))
