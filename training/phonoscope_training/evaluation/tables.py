"""Figures as Markdown, and their place in a model card."""

import re
from collections.abc import Sequence
from pathlib import Path

from phonoscope_training.evaluation.figures import Estimate, Figure

_GROUPS = ("women", "men", "under 60", "60 and over")
_START, _END = "<!-- figures: written by `phonoscope evaluate` -->", "<!-- end of figures -->"


def _number(value: float, figure: Figure) -> str:
    return f"{100 * value:.1f}%" if figure.unit == "share" else f"{value:.3f}"


def _interval(estimate: Estimate, figure: Figure) -> str:
    value, low, high = (_number(x, figure) for x in (estimate.value, estimate.low, estimate.high))
    return f"{value} ({low.rstrip('%')} to {high.rstrip('%')})"


def _target(figure: Figure) -> str:
    if figure.target is None:
        return ""
    bounds = (("≥", figure.target.least), ("≤", figure.target.most))
    wanted = ", ".join(f"{sign} {_number(x, figure)}" for sign, x in bounds if x is not None)
    return (
        f"{wanted}: {'met' if figure.target.is_met(figure.groups['all'].value) else '**missed**'}"
    )


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def overall_table(figures: Sequence[Figure]) -> str:
    rows = [
        (f.name, _interval(f.groups["all"], f), str(f.groups["all"].speakers), _target(f))
        for f in figures
    ]
    return table(("Measure", "Value (95% interval)", "Speakers", "Target"), rows)


def group_table(figures: Sequence[Figure]) -> str:
    def cell(figure: Figure, group: str) -> str:
        estimate = figure.groups.get(group)
        return f"{_interval(estimate, figure)}, n = {estimate.speakers}" if estimate else ""

    rows = [(f.name, *(cell(f, group) for group in _GROUPS)) for f in figures if len(f.groups) > 1]
    return table(("Measure", *(group.capitalize() for group in _GROUPS)), rows)


def write_card(card: Path, bundle_id: str, figures: Sequence[Figure]) -> None:
    """Replaces the card's figures, and keeps its prose."""
    block = (
        f"{_START}\n\nMeasured on the quantized bundle `{bundle_id}`. Intervals are over speakers."
        f"\n\n{overall_table(figures)}\n\n### By sex and age\n\n{group_table(figures)}\n\n{_END}"
    )
    text = card.read_text("utf-8") if card.exists() else ""
    pattern = re.compile(f"{re.escape(_START)}.*{re.escape(_END)}", re.DOTALL)
    text = pattern.sub(lambda _: block, text) if pattern.search(text) else f"{text}\n{block}\n"
    card.write_text(text.lstrip(), "utf-8")
