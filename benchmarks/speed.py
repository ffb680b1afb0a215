"""`make bench`: prints the tables of RESULTS.md."""

import argparse
import compileall
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import phonoscope
from benchmarks.clock import ONE_THREAD, PHONOSCOPE, run
from phonoscope.config.loading import find_config

PARTS = ("peers", "fidelity", "live", "endings", "home", "breadth", "growth", "endurance")


def _as_installed(folder: Path) -> None:
    """Both sides keep their bytecode, as after `pip install`, and no settings are read."""
    os.environ.update(ONE_THREAD, TF_CPP_MIN_LOG_LEVEL="2", XDG_CONFIG_HOME=str(folder))
    for name in ("PYTHONDONTWRITEBYTECODE", "PHONOSCOPE_CONFIG"):
        os.environ.pop(name, None)
    if find_config():
        os.environ["PHONOSCOPE_CONFIG"] = os.devnull
    compileall.compile_dir(Path(phonoscope.__file__).parent, quiet=1)
    run([*PHONOSCOPE, "demo", "--report", folder / "demo.html"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of corpora")
    parser.add_argument("--peers", type=Path, required=True, help="the peers' Python")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--hours", type=int, default=8, help="of replayed audio")
    parser.add_argument("--small", action="store_true", help="a tenth of the long inputs")
    given = parser.parse_args()
    sys.path.append(str(Path(__file__).parents[1] / "tests"))  # its broker and virtual microphone
    with TemporaryDirectory() as folder:
        _as_installed(Path(folder))

        # NumPy reads the thread limit now.
        from benchmarks import breadth, endings, fidelity, growth, home, live, rivals
        from benchmarks.inputs import Inputs
        from phonoscope.pipeline.analyzer import Analyzer

        analyzer, inputs = Analyzer(), Inputs(given.data, Path(folder), small=given.small)
        parts: dict[str, Callable[[], object]] = {
            "peers": lambda: rivals.compare(analyzer, inputs, given.peers),
            "fidelity": lambda: fidelity.measure(analyzer, inputs),
            "live": lambda: live.listening(analyzer, inputs, rivals.phonet_s(inputs, given.peers)),
            "endings": lambda: endings.measure(analyzer, inputs),
            "home": lambda: home.television(analyzer, inputs),
            "breadth": lambda: breadth.measure(analyzer, inputs),
            "growth": lambda: growth.measure(inputs),
            "endurance": lambda: live.endurance(inputs, inputs.scaled(given.hours)),
        }
        for name in given.only:
            began = time.monotonic()
            parts[name]()
            print(f"{name}: {time.monotonic() - began:.0f} s", file=sys.stderr)


if __name__ == "__main__":
    main()
