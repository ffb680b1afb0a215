"""Every interface and feature, on small and large inputs."""

import cProfile
import pstats
from collections.abc import Callable, Sequence
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np
import soundfile

from benchmarks import clock
from benchmarks.inputs import RATE, Inputs
from phonoscope.audio.files import read
from phonoscope.pipeline.analyzer import Analyzer
from phonoscope.pipeline.extraction import LONGEST_READING_S
from phonoscope.pipeline.tasks import LONGEST_TAKE_S
from phonoscope.samples import CLEAR
from phonoscope.text.lexicon import MOST_CHARACTERS


def _take(inputs: Inputs, task: str, seconds: int | None = None) -> Path:
    """An Italian speaker's, repeated to last `seconds` if given."""
    samples = read(inputs.italian(task)[0].path, rate=RATE)
    return inputs.save(
        f"{task}{seconds}", np.resize(samples, seconds * RATE) if seconds else samples
    )


def _longest_reading(inputs: Inputs) -> tuple[Path, str]:
    """The longest text that is allowed, by one speaker who takes nearly the longest time."""
    from phonoscope_training.simulate.held_out import slow

    clips, text = [], ""
    for samples, said in cycle(inputs.speaker(0)):
        if len(text) + len(said) >= inputs.scaled(MOST_CHARACTERS):
            break
        clips.append(samples)
        text += f"{said} "
    speech = np.concatenate(clips)
    pace = len(speech) / RATE / inputs.scaled(LONGEST_READING_S - 15)
    return inputs.save("longest", slow(speech, pace)), text


def _commands(inputs: Inputs) -> None:
    folder, minute, hour = inputs.folder, inputs.lasting(60), inputs.lasting(inputs.scaled(3600))
    passage = inputs.save("passage", np.concatenate(inputs.utterances[:10]))
    chapter = inputs.save("chapter", np.concatenate(inputs.utterances[:60]))
    longest, longest_text = _longest_reading(inputs)
    lengths = (None, inputs.scaled(LONGEST_TAKE_S))
    takes = [(task, _take(inputs, task, n)) for task in ("vowel", "ddk") for n in lengths]
    manifest = inputs.manifest(files := inputs.scaled(1000))
    sentence = inputs.save("utterance0", inputs.utterances[0])
    state, home = ("--state-dir", folder / "state"), ("--state-dir", folder / "home")
    voice = inputs.save("enrolment", read(CLEAR, rate=RATE), times=6)
    in_manifest = files / len(inputs.utterances) * len(inputs.speech) / RATE
    cases: list[tuple[str, Path | float, Sequence[str | Path]]] = [
        ("`analyze`", 3, ["analyze", inputs.lasting(3)]),
        ("`analyze`", minute, ["analyze", minute]),
        ("`analyze`", 600, ["analyze", inputs.lasting(600)]),
        ("`analyze`", hour, ["analyze", hour]),
        (f"`analyze`, {files:,} files", in_manifest, ["analyze", "--manifest", manifest]),
        ("`analyze --text`", passage, ["analyze", passage, "--text", " ".join(inputs.texts[:10])]),
        ("`analyze --text`", chapter, ["analyze", chapter, "--text", " ".join(inputs.texts[:60])]),
        ("`analyze --text`", longest, ["analyze", longest, "--text", longest_text]),
        *((f"`analyze --task {task}`", at, ("analyze", at, "--task", task)) for task, at in takes),
        ("`analyze --report`", minute, ["analyze", minute, "--report", folder / "report.html"]),
        ("`frames`", minute, ["frames", minute]),
        ("`frames`", hour, ["frames", hour]),
        ("`frames --textgrid`", minute, ["frames", minute, "--textgrid", folder / "a.TextGrid"]),
        ("`run --input`", minute, ["run", "--input", minute, *state]),
        ("`run --input`", hour, ["run", "--input", hour, *state]),
        (
            "`export` of both runs, as FHIR",
            60 + soundfile.info(hour).duration,
            ["export", "--format", "fhir", *state],
        ),
        ("`exam --input`, one take", sentence, ["exam", "--input", sentence, *state]),
        ("`enrol --input`", voice, enrolment(voice, folder / "home")),
        ("`run --input`, someone enrolled", hour, ["run", "--input", hour, *home]),
    ]
    clock.header("Command", "Audio", "Wall time", "CPU time", "Peak memory")
    for name, audio, arguments in cases:
        seconds = soundfile.info(audio).duration if isinstance(audio, Path) else audio
        cost = clock.run([*clock.PHONOSCOPE, *arguments])
        times = (f"{value:.2f} s" for value in (cost.wall_s, cost.cpu_s))
        clock.row(name, f"{seconds:,.0f} s", *times, clock.memory(cost.peak_mb))


def enrolment(voice: Path, state: Path) -> list[str | Path]:
    consent = ("--consent", "benchmark")
    return ["enrol", "--subject", "p1", *consent, "--input", voice, "--state-dir", state]


def _calls(analyzer: Analyzer, inputs: Inputs) -> None:
    from phonoscope.core.phonology import SILENCE
    from phonoscope_training.augment.scene import Scene, Stage
    from phonoscope_training.models.bilstm.lessons import from_labels
    from phonoscope_training.models.bilstm.tapes import record
    from phonoscope_training.workspace import seeded

    rng, labels = seeded("benchmark"), np.array([SILENCE])
    stage, clips = Stage([], rng), inputs.utterances
    taped = partial(
        record, rows=labels, lessons=from_labels({}), spec=analyzer.bundle.manifest.bilstm
    )
    works: dict[str, Callable[[], object]] = {
        "`Analyzer.analyze_samples`, one long array": partial(
            analyzer.analyze_samples, inputs.speech, RATE
        ),
        "`Analyzer.analyze_samples`, sentence by sentence": lambda: [
            analyzer.analyze_samples(clip, RATE) for clip in clips
        ],
        "Training's features": lambda: [taped(Scene(clip)) for clip in clips],
        "Training's features, with a room and noise": lambda: [
            taped(stage.place(clip, rng)) for clip in clips
        ],
    }
    clock.header("Call", "CPU per second of audio")
    for name, work in works.items():
        clock.row(name, f"{1000 * clock.cpu_seconds(work) * RATE / len(inputs.speech):.2f} ms")

    profiler = cProfile.Profile()
    profiler.runcall(analyzer.analyze_file, inputs.lasting(600))
    profile = pstats.Stats(profiler).get_stats_profile()
    inside = sum(each.tottime for name, each in profile.func_profiles.items() if "Invoke" in name)
    print(f"\nInside LiteRT: {inside / profile.total_tt:.0%} of the analysis of 600 s")


def measure(analyzer: Analyzer, inputs: Inputs) -> None:
    _commands(inputs)
    _calls(analyzer, inputs)
