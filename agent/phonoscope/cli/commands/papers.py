"""Commands that repeat the papers' studies."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from phonoscope.cli import options


def accuracy_command(
    manifest: options.Manifest,
    models: Annotated[
        list[Path] | None, Option(metavar="DIR", help="Once for each bundle beside the shipped.")
    ] = None,
    split: options.Split = None,
    work: options.WorkDir = options.DEFAULT_WORK,
) -> None:
    """The BiLSTM's frame accuracy and F1 for each feature, on speech with phone labels."""
    from phonoscope.audio.manifest import read_manifest
    from phonoscope.models.bundle import load_bundle

    with options.training_imports():
        from phonoscope_training.corpora.corpus import Recording
        from phonoscope_training.papers.accuracy import accuracy_report
        from phonoscope_training.workspace import Workspace

    rows = options.rows_of_split(read_manifest(manifest), split)
    recordings = [Recording(manifest.resolve().parent, row) for row in rows]
    bundles = [load_bundle(folder) for folder in (None, *(models or []))]
    print(accuracy_report(bundles, recordings, Workspace(work)))


def baselines_command(
    manifest: options.Manifest,
    output: options.Results = options.DEFAULT_RESULTS,
    samples: Annotated[int, Option(min=1, help="The most words or seconds of one person.")] = 30,
    preset: options.Preset = None,
    men_first: options.MenFirst = False,
    cnn_steps: options.CnnSteps = None,
    seed: options.Seed = 0,
    work: options.WorkDir = options.DEFAULT_WORK,
) -> None:
    """A random forest and an SVM on acoustic descriptors, beside the CNN."""
    from phonoscope.device.private_file import Kind, check_outputs
    from phonoscope.models.bundle import load_bundle

    plots = dict.fromkeys(("importance.png", "prediction.png"), Kind.PLOT)
    check_outputs(output, {"baselines.md": Kind.STUDY, **plots})
    with options.training_imports():
        from phonoscope_training.finetune.cohort import load_cohort

        cohort = load_cohort([manifest], preset)
        from phonoscope_training.finetune.study import Method, Study
        from phonoscope_training.papers.first_paper import write_baselines
        from phonoscope_training.workspace import Workspace

    output.mkdir(parents=True, exist_ok=True)
    study = Study(cohort, load_bundle(), Method(cnn_steps, seed, men_first), Workspace(work))
    print(write_baselines(study, output, samples))
    print(f"\nThis text and the figures are in {output}.")


def biomarkers_command(
    manifest: options.Manifest,
    output: options.Results = options.DEFAULT_RESULTS,
    models: Annotated[
        Path | None, Option(metavar="DIR", help="Explain this bundle's CNN, and train none.")
    ] = None,
    sampling: Annotated[
        Literal["paper", "reduced"], Option(help="LIME's masks: the paper's 1430, or the agent's.")
    ] = "paper",
    preset: options.Preset = None,
    men_first: options.MenFirst = False,
    cnn_steps: options.CnnSteps = None,
    seed: options.Seed = 0,
    work: options.WorkDir = options.DEFAULT_WORK,
) -> None:
    """Global xDMFCCs: which coefficients, at which moments, tell patients from controls."""
    from phonoscope.config import LimeConfig
    from phonoscope.device.private_file import Kind, check_outputs
    from phonoscope.models.bundle import load_bundle

    kinds = {"md": Kind.STUDY, "png": Kind.PLOT, "json": Kind.COUNTS}
    check_outputs(output, {f"biomarkers.{suffix}": kind for suffix, kind in kinds.items()})
    bundle = load_bundle(models)
    with options.training_imports():
        from phonoscope_training.finetune.cohort import load_cohort

        cohort = load_cohort([manifest], bundle.manifest.cnn.windows if models else preset)
        from phonoscope_training.finetune.study import Method, Study
        from phonoscope_training.papers.first_paper import write_biomarkers
        from phonoscope_training.workspace import Workspace

    output.mkdir(parents=True, exist_ok=True)
    study = Study(cohort, bundle, Method(cnn_steps, seed, men_first), Workspace(work))
    print(write_biomarkers(study, output, LimeConfig(sampling=sampling), of_bundle=bool(models)))
    print(f"\nThis text, the figure and the counts are in {output}.")


def ratings_command(
    manifest: options.Manifest,
    rater: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="Once for each rater.  [default: rater_*, or rating]"),
    ] = None,
    split: options.Split = None,
    norms: options.NormsFile = None,
    models: options.Models = None,
    config: options.ConfigFile = None,
) -> None:
    """Correlate the phonological profile with listeners' ratings."""
    from phonoscope.audio.manifest import read_sheet
    from phonoscope.config.loading import load_config
    from phonoscope.pipeline.analyzer import Analyzer

    with options.training_imports():
        from phonoscope_training.papers.ratings import ratings_report

    rows = options.rows_of_split(read_sheet(manifest).rows, split)
    overrides = {"analysis.models": models and str(models), "analysis.norms": norms and str(norms)}
    analyzer = Analyzer(load_config(config, overrides).analysis)
    print(ratings_report(analyzer, rows, manifest, rater or []))
