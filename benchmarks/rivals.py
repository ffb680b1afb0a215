"""Phonoscope and its peers, timed turn and turn about on one thread."""

import os
import statistics
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import python_speech_features

from benchmarks import clock
from benchmarks.clock import cpu_seconds
from benchmarks.inputs import RATE, Inputs
from phonoscope.audio.devices import BLOCK_S
from phonoscope.features.mfcc import MfccStream
from phonoscope.pipeline.analyzer import Analyzer
from phonoscope.verdict.explanation import attribute

PEERS = Path(__file__).with_name("peers.py")
_ROUNDS, _STARTS = 9, 5


@contextmanager
def _peer(python: Path, *arguments: str | Path) -> Iterator[Callable[[Path], float]]:
    with subprocess.Popen(
        [python, PEERS, *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | clock.ONE_THREAD,
        text=True,
    ) as process:

        def ask(path: Path) -> float:
            assert process.stdin and process.stdout
            print(path, file=process.stdin, flush=True)
            return float(process.stdout.readline())

        yield ask


def _race(
    work: str, peer: str, target: float, ours: Callable[[], object], theirs: Callable[[], float]
) -> None:
    """The first round warms both up, and does not count."""
    rounds = [(cpu_seconds(ours, 3), theirs()) for _ in range(1 + _ROUNDS)][1:]
    _report(work, peer, target, rounds)


def _report(work: str, peer: str, target: float, rounds: list[tuple[float, float]]) -> None:
    our_s, their_s = (statistics.median(column) for column in zip(*rounds, strict=True))
    times = (f"{1000 * our_s:.{1 if our_s > 0.01 else 2}f} ms", f"{peer}: {1000 * their_s:.0f} ms")
    clock.row(
        work, *times, f"{their_s / our_s:.1f}", clock.against(target, their_s / our_s >= target)
    )


def _race_lime(analyzer: Analyzer, inputs: Inputs, python: Path) -> None:
    from phonoscope_training.bundle.bundling import CNN_WEIGHTS, load_weights
    from phonoscope_training.models.cnn.network import build

    model, model_path = build(), inputs.folder / "cnn.keras"
    model.set_weights(load_weights(analyzer.bundle.folder / CNN_WEIGHTS))
    model.save(model_path)
    cnn = analyzer.extractor.cnn
    window = cnn.windows(inputs.speech[None, RATE : 2 * RATE])[0]
    np.save(inputs.folder / "window.npy", window)
    ours = partial(attribute, partial(cnn.masked_logits, window), analyzer.config.lime)
    with _peer(python, "lime", model_path) as lime:
        _race("One explanation", "`lime`", 200, ours, partial(lime, inputs.folder / "window.npy"))


def _race_mfcc(analyzer: Analyzer, inputs: Inputs) -> None:
    blocks = inputs.speech[: 60 * RATE].reshape(-1, int(BLOCK_S * RATE))
    stream = MfccStream(analyzer.extractor.front_end)
    reference = partial(python_speech_features.mfcc, winlen=0.02, winfunc=np.hamming)
    _race(
        f"MFCCs of 60 s, in blocks of {BLOCK_S:g} s",
        "`python_speech_features`",
        4,
        lambda: [stream.push(block) for block in blocks],
        partial(cpu_seconds, lambda: [reference(block) for block in blocks]),
    )


def _race_start(short: Path, python: Path) -> None:
    ours, theirs = (*clock.PHONOSCOPE, "analyze", short, "--json"), (python, PEERS, "phonet")
    costs = [(clock.run(ours), clock.run(theirs, f"{short}\n")) for _ in range(1 + _STARTS)][1:]
    rounds = [(our.first_line_s, their.first_line_s) for our, their in costs]
    _report("Process start to first result, 3 s", "Phonet", 40, rounds)
    print(f"\nPhonet's peak memory on that file: {costs[0][1].peak_mb:.0f} MB")


def compare(analyzer: Analyzer, inputs: Inputs, python: Path) -> None:
    short, long = inputs.lasting(3), inputs.lasting(60)
    clock.header("Work", "Phonoscope", "Peer", "Times as fast", "Target")
    with _peer(python, "phonet") as phonet:
        on_long, on_short = partial(phonet, long), partial(phonet, short)
        _race("Posteriors, 60 s", "Phonet", 20, lambda: [*analyzer.frames(long)], on_long)
        _race("Posteriors, 3 s", "Phonet", 50, lambda: [*analyzer.frames(short)], on_short)
        whole = partial(analyzer.analyze_file, long)
        _race("The whole analysis, 60 s", "Phonet's posteriors", 12, whole, on_long)
    _race_lime(analyzer, inputs, python)
    _race_mfcc(analyzer, inputs)
    _race_start(short, python)


def phonet_s(inputs: Inputs, python: Path) -> float:
    """What a second of a long file costs Phonet."""
    with _peer(python, "phonet") as phonet:
        return statistics.median([phonet(inputs.lasting(60)) for _ in range(6)][1:]) / 60
