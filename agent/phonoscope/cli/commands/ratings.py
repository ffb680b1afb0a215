"""`phonoscope ratings`"""

from typing import Annotated

from typer import Option

from phonoscope.cli import extras, options, study_options


def command(
    manifest: study_options.Manifest,
    rater: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="Once for each rater.  [default: rater_*, or rating]"),
    ] = None,
    split: study_options.Split = None,
    norms: options.NormsFile = None,
    models: options.Models = None,
    config: options.ConfigFile = None,
) -> None:
    """Correlate the phonological profile with listeners' ratings."""
    from phonoscope.analyzer import Analyzer
    from phonoscope.config.loading import load_config
    from phonoscope.manifest import read_manifest

    with extras.training_imports():
        from phonoscope_training.research.ratings import ratings_report

    rows = study_options.rows_of_split(read_manifest(manifest), split)
    overrides = {"analysis.models": models and str(models), "analysis.norms": norms and str(norms)}
    analyzer = Analyzer(load_config(config, overrides).analysis)
    print(ratings_report(analyzer, rows, manifest, rater or []))
