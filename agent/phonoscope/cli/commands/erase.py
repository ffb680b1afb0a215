"""`phonoscope erase`"""

from typing import Annotated

from typer import Option

from phonoscope.cli import options

_BEYOND_REACH = (
    "what was already published: the broker's queues, Home Assistant and other subscribers",
    "other devices and monitors: run this command on the state directory of each",
    "exports, and reports written with --report or saved from a browser",
    "recordings given to --input, and printed results in a terminal or a log",
    "copies of this disk, and blocks that a flash card has set aside",
)


def command(
    subject: Annotated[str, Option(metavar="ID", help="Whose data is to go.")],
    state_dir: options.StateDir = None,
    config: options.ConfigFile = None,
) -> None:
    """Remove a subject's results, alerts, reports, consent, baselines and voiceprint, for good."""
    from phonoscope.care.home.erasure import erase
    from phonoscope.cli.state import find_state
    from phonoscope.cli.summary import printable

    removed = erase(find_state(config, state_dir), subject)
    print(
        f"Erased {printable(subject)}. Messages: {removed.messages}, of which "
        f"{removed.undelivered} not yet sent. Enrolments, each with its consent, baseline and "
        f"voiceprint: {removed.enrolments}. Reports: {removed.reports}."
    )
    print("This could not reach:")
    for place in (*map(str, removed.unreached), *_BEYOND_REACH):
        print(f"  - {printable(place)}")
