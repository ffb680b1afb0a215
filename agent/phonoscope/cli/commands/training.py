"""Commands that prepare corpora, and train and measure models."""

import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from phonoscope.cli import options
from phonoscope.core import PhonoscopeError

Layout = Literal[
    "folders", "librispeech", "timit", "torgo", "italian", "speechocean", "noise", "simulated-word"
]


def train_command(
    data: Annotated[
        list[Path], Argument(metavar="DATA...", help="Manifests, or folders that hold them.")
    ],
    output: Annotated[
        Path | None,
        Option(metavar="DIR", help="The bundle.  [default: firmware_models; fine-tuned: bundle]"),
    ] = None,
    fine_tune: Annotated[
        bool, Option("--fine-tune", help="Adapt a bundle to your own patients and controls.")
    ] = False,
    models: Annotated[
        Path | None, Option(metavar="DIR", help="The bundle to adapt, in place of the shipped.")
    ] = None,
    preset: options.Preset = None,
    men_first: options.MenFirst = False,
    language: Annotated[
        str | None, Option(metavar="CODE", help="The language spoken, if the manifest has none.")
    ] = None,
    work: options.WorkDir = options.DEFAULT_WORK,
    name: Annotated[str | None, Option(help="The bundle's name in results.")] = None,
    size: Annotated[str | None, Option(help="A new BiLSTM: compact, paper or tiny.")] = None,
    bilstm_steps: Annotated[
        int | None, Option(min=1, help="With --fine-tune, the BiLSTM is kept unless this is given.")
    ] = None,
    teacher: Annotated[
        bool | None,
        Option(help="Whether wav2vec2 teaches a new BiLSTM.  [default: if the asr extra is there]"),
    ] = None,
    cnn_steps: options.CnnSteps = None,
    seed: options.Seed = 0,
) -> None:
    """Train from scratch or fine-tune, audit the data, and write a bundle with its model card."""
    fine_tune = fine_tune or models is not None or preset == "word"
    if fine_tune and size:
        raise PhonoscopeError("a fine-tuned BiLSTM keeps its size; leave out --size")
    if not fine_tune and (men_first or language):
        raise PhonoscopeError("--men-first and --language need --fine-tune or --preset word")

    import msgspec

    from phonoscope.device.private_file import Kind, check_output
    from phonoscope.models.bundle import MANIFEST, load_bundle

    output = output or Path("bundle" if fine_tune else "firmware_models")
    if (output / MANIFEST).exists():
        check_output(output / MANIFEST, Kind.MANIFEST)
    with options.training_imports():
        from phonoscope_training.finetune.cohort import load_cohort

        cohort = load_cohort(data, preset) if fine_tune else None  # before TensorFlow's slow start
        from phonoscope_training.bundle.build import build, choose_teacher
        from phonoscope_training.finetune.study import Method, Study
        from phonoscope_training.finetune.tuning import Tuning
        from phonoscope_training.plan import Plan
        from phonoscope_training.workspace import Workspace

    if cohort:
        method = Method(cnn_steps, seed, men_first, fine_tune=True)
        study = Study(cohort, load_bundle(models), method, Workspace(work))
        Tuning(study, name, language, bilstm_steps or 0).run(output)
        return
    given = {"size": size, "bilstm_steps": bilstm_steps, "cnn_steps": cnn_steps, "seed": seed}
    given["teacher"] = choose_teacher(teacher)
    plan = msgspec.convert({key: value for key, value in given.items() if value is not None}, Plan)
    build(data, output, Workspace(work), plan, name or "phonoscope-en")


def evaluate_command(
    data: Annotated[Path, Argument(metavar="DATA", help="The folder of corpora.")],
    only: Annotated[
        Literal[
            "bilstm",
            "cnn",
            "verdict",
            "words",
            "hoarseness",
            "change",
            "speakers",
            "exams",
            "voice",
            "home",
        ]
        | None,
        Option(
            help="One model card's figures, or the tables of the voice tasks or of home monitoring."
        ),
    ] = None,
    cards: Annotated[
        Path | None, Option(metavar="DIR", help="Also write the figures into the cards here.")
    ] = None,
    models: options.Models = None,
    work: options.WorkDir = options.DEFAULT_WORK,
    as_json: options.Json = False,
    table: Annotated[
        list[str] | None, Option(metavar="NAME", help="For voice: this table alone. Repeatable.")
    ] = None,
    tuning: Annotated[
        bool, Option("--tuning", help="For home and exams: no test speaker, room or noise.")
    ] = False,
    output: Annotated[
        Path | None, Option(metavar="FILE", help="For home: each enrolment's outcome, as JSON.")
    ] = None,
    variation: Annotated[
        Path | None,
        Option(
            metavar="DIR",
            help="For home: only how training speakers vary, and how this earlier bundle differs.",
        ),
    ] = None,
) -> None:
    """Measure a bundle on the test splits. The out-of-fold figures train CNNs of their own."""
    from typing import get_args

    import msgspec

    from phonoscope.config import AnalysisConfig
    from phonoscope.pipeline.analyzer import Analyzer

    if table and only != "voice":
        raise PhonoscopeError("--table goes with --only voice")
    if (output or variation) and only != "home":
        raise PhonoscopeError("--output and --variation go with --only home")
    if tuning and only not in ("home", "exams"):
        raise PhonoscopeError("--tuning goes with --only home or --only exams")
    if (cards or as_json) and (only == "voice" or variation):
        raise PhonoscopeError(
            "--only voice and --variation print tables, and take no --cards or --json"
        )
    if cards and tuning:
        raise PhonoscopeError(
            "a card holds figures from the test splits, so --tuning takes no --cards"
        )
    with options.training_imports():
        from phonoscope_training.evaluation import exams, home, voice
        from phonoscope_training.evaluation.run import Part, evaluate
        from phonoscope_training.evaluation.tables import overall_table
        from phonoscope_training.plan import plan_of
        from phonoscope_training.workspace import Workspace

    analyzer = Analyzer(AnalysisConfig(models=str(models) if models else None))
    if only == "voice":
        if unknown := [name for name in table or () if name not in voice.TABLES]:
            raise PhonoscopeError(f"no table {unknown[0]!r}; choose from {', '.join(voice.TABLES)}")
        voice.print_tables(table or voice.TABLES, data, analyzer, Workspace(work))
        return
    if variation:
        earlier = Analyzer(AnalysisConfig(models=str(variation)))
        print(home.variation(data, analyzer, earlier, Workspace(work)))
        return
    plan, measured = plan_of(analyzer.bundle.folder), 0
    for part in [only] if only else get_args(Part):
        if part == "home":
            figures = home.measure(data, analyzer, Workspace(work), cards, output, tuning=tuning)
        elif tuning:
            figures = exams.tuning_figures(analyzer, data, Workspace(work))
        else:
            figures = evaluate(part, analyzer, data, Workspace(work), plan, cards)
        measured += len(figures)
        if as_json:
            print(msgspec.json.Encoder().encode_lines(figures).decode(), end="", flush=True)
        elif figures:
            print(overall_table(figures), end="\n\n", flush=True)
    if not measured:
        raise PhonoscopeError(f"{data}: holds none of the test corpora named in docs/training.md")


def import_command(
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

    with options.training_imports():
        from phonoscope_training.corpora.importers.entries import (
            check_is_new,
            measure,
            write_manifest,
        )
        from phonoscope_training.corpora.importers.layouts import find_entries
        from phonoscope_training.corpora.importers.simulated_word import simulate_word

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


def align_command(manifest: options.Manifest) -> None:
    """Find the phones of transcribed English, and keep them as phones.ctm beside the manifest."""
    with options.training_imports():
        from phonoscope_training.corpora.importers.aligning import align_manifest

        aligned, transcribed = align_manifest(manifest)
    print(f"Aligned {aligned} of {transcribed} transcribed recordings.")
    if aligned < transcribed:
        print("The others have a word outside the dictionary, or a text that does not fit.")


def audit_command(
    manifest: options.Manifest,
    preset: options.Preset = None,
    work: options.WorkDir = options.DEFAULT_WORK,
) -> None:
    """Look for what tells patients from controls without their speech. Training does this too."""
    with options.training_imports():
        from phonoscope_training.audit import wording
        from phonoscope_training.audit.shortcuts import audit
        from phonoscope_training.augment.levelling import Leveller
        from phonoscope_training.finetune.cohort import load_cohort
        from phonoscope_training.workspace import Workspace

    cohort, workspace = load_cohort([manifest], preset), Workspace(work)
    recordings, leveller = cohort.training or cohort.test, None
    if cohort.preset == "speech":
        leveller = Leveller(workspace.audio(each.path) for each in recordings)
    found = audit(recordings, workspace, leveller)
    print(wording.outcome(found), wording.details(found), sep="\n\n")
