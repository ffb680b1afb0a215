"""A manifest's healthy speakers, and how norms that are made from them treat them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from phonoscope.audio.manifest import Row, read_sheet
from phonoscope.core import PhonoscopeError
from phonoscope.messages.result import Verdict
from phonoscope.pipeline.analyzer import Analyzer
from phonoscope.pipeline.pooling import RecordingPool
from phonoscope.pipeline.tasks import CONNECTED_TASKS, choose_task
from phonoscope.text.language import place_spoken_language
from phonoscope.verdict.site_norms import FEWEST_SPEAKERS, Control, fit_site_norms, usable

CONTROL, PATIENT = "control", "patient"
_MOST_FOLDS = 20


def group_of(row: Row, manifest: Path) -> str | None:
    """Any other word is refused, since taking `PD` for a control would spoil all that follows."""
    group = row.get("group")
    if group and group.lower() not in (CONTROL, PATIENT):
        raise PhonoscopeError(
            f"{manifest}, line {row.line}: the group {group!r} is neither {CONTROL} nor {PATIENT}; "
            "put the condition in a 'diagnosis' column"
        )
    return group and group.lower()


def require_speaker(row: Row, manifest: Path) -> None:
    if not row.get("speaker"):
        raise PhonoscopeError(
            f"{manifest}, line {row.line}: no speaker; fill in a 'speaker' column, or each "
            "recording would pass for another person"
        )


def control_rows(manifest: Path) -> list[Row]:
    """The controls' connected speech."""
    rows = [
        row
        for row in read_sheet(manifest).rows
        if group_of(row, manifest) == CONTROL
        if choose_task(row.get("task"), row.get("text")) in CONNECTED_TASKS
    ]
    if not rows:
        raise PhonoscopeError(
            f"{manifest}: too few speakers: no reading or free speech has '{CONTROL}' in a "
            "'group' column"
        )
    for row in rows:
        require_speaker(row, manifest)
    return rows


def _code(language: str) -> str:
    if code := place_spoken_language(language):
        return code
    raise PhonoscopeError(
        f"the language {language!r} is not recognised; give its name or its ISO 639 code, such as "
        "Italian or it"
    )


def one_language(rows: Iterable[Row], default: str) -> str:
    declared = sorted({_code(name) for row in rows if (name := row.get("language"))})
    if len(declared) > 1:
        raise PhonoscopeError(
            f"the speech is in {' and '.join(declared)}; norms are for one language, so give one "
            "manifest for each"
        )
    return declared[0] if declared else _code(default)


def verdicts_left_out(
    analyzer: Analyzer, controls: Sequence[Control], language: str
) -> Counter[Verdict]:
    """Each speaker's pooled verdict, by norms that are made without them."""
    limits, rules = analyzer.rules.limits, analyzer.rules.for_own_norms()
    speakers = sorted({each.speaker for each in usable(controls, limits, prompted=False)})
    verdicts: Counter[Verdict] = Counter()
    if len(speakers) <= FEWEST_SPEAKERS:
        return verdicts
    for first in range(min(len(speakers), _MOST_FOLDS)):
        fold = speakers[first::_MOST_FOLDS]
        others = [each for each in controls if each.speaker not in fold]
        norms = fit_site_norms(others, analyzer.bundle.norms, limits, language)
        screener = replace(analyzer.screener, norms=norms, rules=rules)
        pools = {speaker: RecordingPool(screener) for speaker in fold}
        for each in controls:
            if each.speaker in pools:
                pools[each.speaker].add(each.evidence)
        verdicts.update(
            pool.result(source="", language=language).screening.verdict for pool in pools.values()
        )
    return verdicts
