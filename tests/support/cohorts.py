"""Small corpora made from the bundled samples, and a way to run commands on them."""

import csv

import numpy as np
import soundfile
import soxr
from typer.testing import CliRunner

from phonoscope.audio.files import read
from phonoscope.cli import build_app
from support.data import CLEAR, SLURRED

RATE = 16000


def run(*arguments):
    """What the command printed. In this process, since TensorFlow is slow to start."""
    words = [str(each) for each in arguments]
    result = CliRunner().invoke(build_app(words[0]), words, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def write_table(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def voice(number, *, patient=False, hiss=1e-3):
    """One of the samples, as a slightly larger or smaller person would say it."""
    rng = np.random.default_rng(number)
    samples = read(SLURRED if patient else CLEAR, rate=RATE)
    samples = soxr.resample(samples, RATE * rng.uniform(0.94, 1.06), RATE)
    samples = np.pad(0.5 * samples / np.abs(samples).max(), RATE // 2)
    return (samples + rng.normal(0, hiss, len(samples))).astype(np.float32)


def cohort_rows(folder, *, controls, patients=0, seconds=30, **columns):
    """Writes one recording a speaker. A column's value may be a function of their number."""
    folder.mkdir(parents=True, exist_ok=True)
    rows = []
    for number in range(controls + patients):
        patient = number >= controls
        path = folder / f"{number}.wav"
        soundfile.write(path, voice(number, patient=patient)[: int(seconds * RATE)], RATE)
        own = {name: cell(number) if callable(cell) else cell for name, cell in columns.items()}
        group = "patient" if patient else "control"
        rows.append({"path": path.name, "speaker": f"{folder.name}{number}", "group": group, **own})
    return rows


def cohort(folder, **options):
    return write_table(folder / "manifest.csv", cohort_rows(folder, **options))
