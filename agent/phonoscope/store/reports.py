"""Where the reports of exams are kept: a folder for each subject, so that they can be erased."""

import hashlib
import shutil
from pathlib import Path

from phonoscope.device.state import create_private
from phonoscope.messages import ExamSummary

MOST_REPORTS = 500  # chosen by hand: bounds the folder, which store.max_mb does not count


def _folder(state_dir: Path, subject: str) -> Path:
    return state_dir / "reports" / hashlib.sha256(subject.encode()).hexdigest()[:16]


def report_of(state_dir: Path, summary: ExamSummary) -> Path:
    name = f"{summary.time:%Y-%m-%d}-{summary.exam[:8]}.html"
    return _folder(state_dir, summary.subject or "") / name


def new_report(state_dir: Path, summary: ExamSummary) -> Path:
    """An empty private file. The oldest reports make room for it; their results stay stored."""
    kept = sorted(state_dir.glob("reports/*/*.html"), key=lambda path: path.stat().st_mtime)
    for path in kept[: max(0, len(kept) + 1 - MOST_REPORTS)]:
        path.unlink()
    path = report_of(state_dir, summary)
    create_private(path)
    return path


def erase_reports(state_dir: Path, subject: str) -> int:
    """Gives how many there were."""
    folder = _folder(state_dir, subject)
    count = len(list(folder.glob("*")))
    if folder.is_dir():
        shutil.rmtree(folder)
    return count
