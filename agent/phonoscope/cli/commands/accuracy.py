"""`phonoscope accuracy`"""

from pathlib import Path
from typing import Annotated

from typer import Option

from phonoscope.cli import extras, study_options


def command(
    manifest: study_options.Manifest,
    models: Annotated[
        list[Path] | None, Option(metavar="DIR", help="Once for each bundle beside the shipped.")
    ] = None,
    split: study_options.Split = None,
    work: extras.WorkDir = extras.DEFAULT_WORK,
) -> None:
    """The BiLSTM's frame accuracy and F1 for each feature, on speech with phone labels."""
    from phonoscope.inference.bundle import load_bundle
    from phonoscope.manifest import read_manifest

    with extras.training_imports():
        from phonoscope_training.corpora.corpus import Recording
        from phonoscope_training.research.accuracy import accuracy_report
        from phonoscope_training.workspace import Workspace

    rows = study_options.rows_of_split(read_manifest(manifest), split)
    recordings = [Recording(manifest.resolve().parent, row) for row in rows]
    bundles = [load_bundle(folder) for folder in (None, *(models or []))]
    print(accuracy_report(bundles, recordings, Workspace(work)))
