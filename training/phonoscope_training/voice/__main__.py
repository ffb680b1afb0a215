"""Prints the tables of docs/voice-measures.md and docs/exams.md."""

from argparse import ArgumentParser
from pathlib import Path

from phonoscope.analyzer import Analyzer
from phonoscope_training.voice import examiners, prosody, repetition, vowels
from phonoscope_training.voice.bench import Bench
from phonoscope_training.workspace import Workspace

_PARTS = {
    "praat": vowels.report_agreement,
    "noise": vowels.report_noise,
    "rejections": vowels.report_rejections,
    "counts": repetition.report_counts,
    "groups": repetition.report_groups,
    "prosody": prosody.report_prosody,
    "examiners": examiners.report_examiners,
}


def main() -> None:
    parser = ArgumentParser(prog="python -m phonoscope_training.voice", description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"), help="the corpora")
    parser.add_argument("--work", type=Path, default=Path("build/voice"), help="a cache")
    parser.add_argument("--only", nargs="+", choices=list(_PARTS), default=list(_PARTS))
    arguments = parser.parse_args()
    bench = Bench(arguments.data, Workspace(arguments.work), Analyzer())
    for part in arguments.only:
        _PARTS[part](bench)


if __name__ == "__main__":
    main()
