"""Manifests: CSV files with one recording a row."""

import csv
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from phonoscope.errors import PhonoscopeError


@dataclass(frozen=True, slots=True)
class Row:
    path: Path
    line: int
    cells: Mapping[str, str]
    """Every column, by its lower-case name."""

    def get(self, column: str) -> str | None:
        return self.cells.get(column) or None


def read_manifest(manifest: Path) -> list[Row]:
    """The rows, with each path resolved against the manifest's folder."""
    with manifest.open(encoding="utf-8-sig", newline="") as file:
        reader = csv.DictReader(file)
        if "path" not in (reader.fieldnames or ()):
            raise PhonoscopeError(f"{manifest}: no column is named 'path'")
        return [Row(manifest.parent / row["path"], reader.line_num, row) for row in reader]
