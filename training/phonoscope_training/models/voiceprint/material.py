"""The clips that the speaker encoder learns from. No other model takes part in making them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from phonoscope.core.arrays import Floats, Ints, Mask
from phonoscope.features.mfcc import mfcc
from phonoscope.features.voice_frames import periodicity
from phonoscope.models.speaker_encoder import FRONT_END, STEP_S
from phonoscope_training.augment import channel, noises, rooms
from phonoscope_training.augment.scene import QUIET_DB, Scene, Stage
from phonoscope_training.corpora.corpus import Recording
from phonoscope_training.models.voiceprint.voices import chapters, excerpt, joined, slur_for_tuning
from phonoscope_training.progress import track
from phonoscope_training.workspace import RATE, Workspace, seeded

CLIP_STEPS = 75
NOBODY = -1
_STEP = round(STEP_S * RATE)
_CLIP = CLIP_STEPS * _STEP
_SPEEDS = (0.84, 0.92, 1.0, 1.08, 1.17)  # each makes another person of a speaker
_FEWEST_CLIPS, _MOST_CLIPS, _SECONDS_A_CLIP = 11, 42, 5.7
_ONE_SLURRED_IN = 4
_WITHOUT_SPEECH = 4
_ANY_MICROPHONE_SHARE = 0.37
"""Voices are compared on one microphone. With every clip on another, the equal error rate after
300 steps was 17% instead of 9%."""


@dataclass(frozen=True, slots=True)
class Material:
    """One row for each clip."""

    log_bands: NDArray[np.float16]
    periods: NDArray[np.float16]
    spoken: Mask
    background_db: Floats
    voices: Ints


def _spoken(dry: Floats) -> Mask:
    """Within 26 dB of the loud steps, and clear of the recording's own noise."""
    power = np.square(dry.reshape(-1, _STEP)).mean(axis=1)
    loud = power > max(np.quantile(power, 0.95) / 400, np.quantile(power, 0.03) * 3)
    return np.asarray(ndimage.binary_closing(np.pad(loud, 2), np.ones(3))[2:-2])


def _place(samples: Floats, stage: Stage, rng: np.random.Generator) -> Scene:
    if rng.random() < _ANY_MICROPHONE_SHARE:
        return stage.place(samples, rng, lowest_snr_db=5)
    background = QUIET_DB
    if rng.random() < 0.7:
        samples = rooms.reverberate(samples, stage.room(rng))
    if rng.random() < 0.7:
        samples = noises.mix(samples, stage.noise(len(samples), rng), rng.uniform(8, 30))
    if rng.random() < 0.25:
        background = rng.uniform(8, 24)
        samples = noises.mix(samples, stage.talk(len(samples), rng), background)
    return Scene(channel.at_peak(samples, 0.3), background_db=background)


def _clips(
    sittings: Sequence[Floats], first_voice: int, stage: Stage, rng: np.random.Generator
) -> Iterator[tuple[Scene, Mask, int]]:
    seconds = sum(map(len, sittings)) / RATE
    count = int(np.clip(seconds / _SECONDS_A_CLIP, _FEWEST_CLIPS, _MOST_CLIPS))
    slurred = [
        slur_for_tuning(
            excerpt(sittings[index % len(sittings)], 4, rng), rng, rng.uniform(0.3, 1.6)
        )
        for index in range(count // _ONE_SLURRED_IN)
    ]
    for voice, speed in enumerate(_SPEEDS, first_voice):
        clear = (sittings[i] for i in rng.integers(len(sittings), size=count - len(slurred)))
        for source in (*slurred, *clear):
            said = excerpt(source, 1.01 * speed * _CLIP / RATE, rng)
            dry = np.resize(channel.respeed(said, speed * rng.uniform(0.99, 1.01)), _CLIP)
            yield _place(dry, stage, rng), _spoken(dry), voice
    for _ in range(_WITHOUT_SPEECH):
        yield stage.without_speech(_CLIP, rng), np.zeros(CLIP_STEPS, bool), NOBODY


def make_material(
    speakers: Sequence[Sequence[Recording]], stage: Stage, work: Workspace, seed: object
) -> Material:
    rows = []
    for index, own in enumerate(track(speakers, "Voices")):
        sittings = [joined(chapter, work) for chapter in chapters(own)]
        rng = seeded(seed, "voice", own[0].speaker)
        for scene, spoken, voice in _clips(sittings, index * len(_SPEEDS), stage, rng):
            samples = np.resize(scene.samples, _CLIP)
            log_bands = np.log(mfcc(samples, FRONT_END).bands).astype(np.float16)
            periods = periodicity(samples, RATE)[:CLIP_STEPS].astype(np.float16)
            rows.append((log_bands, periods, spoken, np.float32(scene.background_db), voice))
    return Material(*map(np.array, zip(*rows, strict=True)))
