"""Writes transcripts.csv: model-labelled texts for calibration speech whose corpus has none.

Without them the norms for prompted speech would rest on the few dev speakers. Run it with the
`asr` extra: python -m phonoscope_training.corpora.transcribe DATA...
"""

import csv
import sys
from pathlib import Path

from phonoscope.audio.files import read
from phonoscope_training.corpora.roles import TRANSCRIPTS, assign_roles, find_manifests
from phonoscope_training.corpora.whisper import transcribe
from phonoscope_training.workspace import RATE


def main(paths: list[Path]) -> None:
    recordings = [each for each in assign_roles(find_manifests(paths)).calibration if not each.text]
    rows = [(each.path.stem, transcribe(read(each.path, rate=RATE))) for each in recordings]
    with TRANSCRIPTS.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([("recording", "text"), *rows])


if __name__ == "__main__":
    main([Path(argument) for argument in sys.argv[1:]])
