"""`phonoscope evaluate`"""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from phonoscope.cli import extras, options
from phonoscope.errors import PhonoscopeError


def command(
    data: Annotated[Path, Argument(metavar="DATA", help="The folder of corpora.")],
    only: Annotated[
        Literal["bilstm", "cnn", "verdict"] | None, Option(help="One model card's figures.")
    ] = None,
    cards: Annotated[
        Path | None, Option(metavar="DIR", help="Also write the figures into the cards here.")
    ] = None,
    models: options.Models = None,
    work: extras.WorkDir = extras.DEFAULT_WORK,
    as_json: options.Json = False,
) -> None:
    """Measure a bundle on the test splits. The out-of-fold figures train CNNs of their own."""
    from typing import get_args

    import msgspec

    from phonoscope.analyzer import Analyzer
    from phonoscope.config.analysis import AnalysisConfig

    with extras.training_imports():
        from phonoscope_training.evaluation.run import Part, evaluate
        from phonoscope_training.evaluation.tables import overall_table
        from phonoscope_training.plan import plan_of
        from phonoscope_training.workspace import Workspace

    analyzer = Analyzer(AnalysisConfig(models=str(models) if models else None))
    plan, measured = plan_of(analyzer.bundle.folder), 0
    for part in [only] if only else get_args(Part):
        figures = evaluate(part, analyzer, data, Workspace(work), plan, cards)
        measured += len(figures)
        if as_json:
            print(msgspec.json.Encoder().encode_lines(figures).decode(), end="", flush=True)
        elif figures:
            print(overall_table(figures), end="\n\n", flush=True)
    if not measured:
        raise PhonoscopeError(f"{data}: holds none of the test corpora named in docs/training.md")
