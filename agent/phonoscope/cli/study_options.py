"""Options of the commands that work on a manifest of patients and controls."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from phonoscope.errors import PhonoscopeError
from phonoscope.manifest import Row

Manifest = Annotated[
    Path, Option("--manifest", metavar="FILE.csv", help="A table with one recording a row.")
]
Preset = Annotated[
    Literal["speech", "word"] | None,
    Option("--preset", help="`word` is the paper's set-up.  [default: speech, if there is any]"),
]
MenFirst = Annotated[
    bool, Option("--men-first", help="Train the CNN on the men, and fine-tune it on the women.")
]
CnnSteps = Annotated[
    int | None, Option("--cnn-steps", min=8, help="Batches that a CNN learns from.")
]
Seed = Annotated[int, Option("--seed", min=0, max=2**31 - 1, help="Of every random choice.")]
Results = Annotated[Path, Option("--output", metavar="DIR", help="For the tables and figures.")]
DEFAULT_RESULTS = Path("build/results")
Split = Annotated[
    str | None,
    Option("--split", metavar="NAME", help="Its rows alone, or `all`.  [default: test, if any]"),
]


def rows_of_split(rows: list[Row], split: str | None) -> list[Row]:
    def named(name: str) -> list[Row]:
        return [row for row in rows if name in ("all", (row.get("split") or "").lower())]

    chosen = named(split.lower()) if split else named("test") or rows
    if not chosen:
        raise PhonoscopeError(f"no row of the manifest has {split!r} in its 'split' column")
    return chosen
