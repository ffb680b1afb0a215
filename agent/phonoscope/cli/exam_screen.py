"""A running exam on standard error: the whole terminal if there is one, and else plain lines."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from rich.align import Align
from rich.console import Console, Group, RenderableType
from rich.layout import Layout
from rich.text import Text

from phonoscope.cli.exam_keys import HELP
from phonoscope.cli.large_text import large_text
from phonoscope.cli.summary import printable
from phonoscope.exam_summary import Phase, Progress

_PHASES: dict[Phase, tuple[str, str]] = {
    "prompting": ("Wait for the beep", "reverse"),
    "ready": ("Press Space to start", "black on yellow"),
    "waiting": ("Speak now", "black on green"),
    "recording": ("Listening", "black on green"),
    "analysing": ("Thank you", "reverse"),
    "confirming": ("Operator: did the patient alone speak, after each beep? Y or N", "reverse"),
    "finished": ("Finished", "reverse"),
}
_METER_CELLS, _METER_RANGE_DB = 30, 60
_TOO_LOUD_DB = -1.0
_HEADER_LINES, _FOOTER_LINES = 2, 5


def _plain(text: str | None) -> str:
    return printable(" ".join((text or "").split()))


def _meter(level_db: float | None) -> Text:
    share = 0 if level_db is None else min(1, max(0, 1 + level_db / _METER_RANGE_DB))
    cells = round(share * _METER_CELLS)
    is_loud = level_db is not None and level_db > _TOO_LOUD_DB
    return Text.assemble(
        "Microphone ",
        ("█" * cells, "red" if is_loud else "green"),
        ("░" * (_METER_CELLS - cells), "dim"),
        (" too loud" if is_loud else "").ljust(9),
    )


def draw(progress: Progress, *, width: int, height: int, attended: bool) -> RenderableType:
    status, style = _PHASES[progress.phase]
    instruction, text = _plain(progress.instruction), _plain(progress.text)
    if progress.phase in ("confirming", "finished"):
        instruction, text = "", "Thank you"
    rows = large_text(
        text or instruction, width=width, height=height - _HEADER_LINES - _FOOTER_LINES
    )
    # Centred by hand: rich would drop the blanks that end a row, and shift it.
    large = rows and Text("\n".join(row.center(width) for row in rows), no_wrap=True)
    prompt = large or Text(text, style="bold", justify="center")
    header = Group(
        Text(f"{progress.protocol}: step {progress.step} of {progress.steps}", "dim"),
        Text(instruction, "bold", justify="center"),
    )
    footer = Group(
        Text(status, f"bold {style}", justify="center"),
        Align.center(_meter(progress.level_db)),
        Text(HELP if attended else "", "dim", justify="center"),
        Text(f"Once more. {progress.notice}" if progress.notice else "", "bold", justify="center"),
    )
    screen = Layout()
    screen.split_column(
        Layout(header, size=_HEADER_LINES + len(instruction) // max(width - 10, 1)),
        Layout(Align(prompt, vertical="middle")),
        Layout(footer, size=_FOOTER_LINES),
    )
    return screen


def _lines(progress: Progress) -> str:
    if progress.phase != "prompting":
        return _PHASES[progress.phase][0]
    again = f"Once more. {progress.notice}\n" if progress.notice else ""
    prompt = ": ".join(filter(None, (_plain(progress.instruction), _plain(progress.text))))
    return f"{again}Step {progress.step} of {progress.steps}. {prompt}"


@contextmanager
def exam_screen(*, attended: bool) -> Iterator[Callable[[Progress], None]]:
    """A terminal that has been closed must not cost the exam its summary, so faults are dropped."""
    console = Console(stderr=True, highlight=False, markup=False, emoji=False)
    said = ""

    def say(progress: Progress) -> None:
        nonlocal said
        if (lines := _lines(progress)) != said:
            said = lines
            with suppress(OSError):
                console.print(lines, soft_wrap=True)

    def redraw(progress: Progress) -> None:
        width, height = console.size
        with suppress(OSError):
            screen.update(draw(progress, width=width, height=height, attended=attended))

    if not console.is_terminal or console.is_dumb_terminal:
        yield say
        return
    screen = console.screen()
    screen.__enter__()
    try:
        yield redraw
    finally:
        with suppress(OSError):
            screen.__exit__(None, None, None)
