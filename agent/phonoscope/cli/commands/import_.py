"""`phonoscope import`"""

import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from phonoscope.cli import extras
from phonoscope.errors import PhonoscopeError

Layout = Literal[
    "folders", "librispeech", "timit", "torgo", "italian", "speechocean", "noise", "simulated-word"
]


def command(
    layout: Annotated[Layout, Argument(case_sensitive=False, help="How the corpus is laid out.")],
    source: Annotated[
        Path,
        Argument(metavar="SOURCE", help="Its folder or, for simulated-word, an aligned manifest."),
    ],
    output: Annotated[
        Path, Option(metavar="DIR", help="Gets manifest.csv. Its name becomes the corpus's.")
    ],
    language: Annotated[
        str, Option(metavar="CODE", help="The language spoken, for plain folders.")
    ] = "",
    minutes: Annotated[
        float | None, Option(min=0.01, help="Take about this much of each speaker.")
    ] = None,
    word: Annotated[str, Option(help="For simulated-word.")] = "nothing",
) -> None:
    """Write a manifest for a corpus as its publisher lays it out, or for plain folders."""
    from collections import Counter
    from dataclasses import replace

    from phonoscope.cli.summary import printable

    with extras.training_imports():
        from phonoscope_training.importers.entries import check_is_new, measure, write_manifest
        from phonoscope_training.importers.layouts import find_entries
        from phonoscope_training.importers.simulated_word import simulate_word

    check_is_new(output)
    is_simulated = layout == "simulated-word"
    found = simulate_word(source, word, output) if is_simulated else find_entries(layout, source)
    imported = measure([replace(e, language=e.language or language) for e in found], minutes)
    for message in imported.unreadable:
        print(f"phonoscope: left out {printable(message)}", file=sys.stderr)
    if not imported.entries:
        raise PhonoscopeError(f"{source}: none of its recordings can be read")
    manifest = write_manifest(imported.entries, output)
    people = {(each.group, each.speaker) for each in imported.entries if each.speaker}
    groups = Counter(group for group, _ in people)
    minutes_in_all = sum(each.seconds for each in imported.entries) / 60
    print(
        f"{printable(str(manifest))}: {len(imported.entries)} recordings, {minutes_in_all:.1f} min"
        + "".join(f"; {count} in the group {group}" for group, count in sorted(groups.items()))
    )
    if layout == "folders":
        print("Check that each speaker is one person, and add their sex and age for the audit.")
