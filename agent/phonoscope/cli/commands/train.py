"""`phonoscope train`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from phonoscope.cli import extras


def command(
    data: Annotated[
        list[Path], Argument(metavar="DATA...", help="Manifests, or folders that hold them.")
    ],
    output: Annotated[Path, Option(metavar="DIR", help="The bundle.")] = Path("firmware_models"),
    work: extras.WorkDir = extras.DEFAULT_WORK,
    name: Annotated[str, Option(help="The bundle's name in results.")] = "phonoscope-en",
    size: Annotated[str | None, Option(help="The BiLSTM: compact, paper or tiny.")] = None,
    bilstm_steps: Annotated[int | None, Option(min=1)] = None,
    cnn_steps: Annotated[int | None, Option(min=8)] = None,
    seed: Annotated[int | None, Option(min=0)] = None,
) -> None:
    """Train both models, set the norms, and write a bundle."""
    with extras.training_imports():
        from phonoscope_training.build import build
        from phonoscope_training.plan import Plan
        from phonoscope_training.workspace import Workspace

    import msgspec

    given = {"size": size, "bilstm_steps": bilstm_steps, "cnn_steps": cnn_steps, "seed": seed}
    plan = msgspec.convert({key: value for key, value in given.items() if value is not None}, Plan)
    build(data, output, Workspace(work), plan, name)
