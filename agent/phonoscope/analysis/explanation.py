"""A LIME attribution, placed on the recording's time line."""

from phonoscope.analysis.evidence import Window
from phonoscope.analysis.judgement import probability
from phonoscope.analysis.lime import GRID, Attribution
from phonoscope.result import Cell, Explanation


def describe_explanation(window: Window, attribution: Attribution) -> Explanation:
    weights = attribution.weights.round(4).tolist()
    edges = [round(window.start_s + column / GRID[1], 3) for column in range(GRID[1] + 1)]
    return Explanation(
        evaluations=attribution.evaluations,
        fit=round(attribution.fit, 3),
        weights=tuple(map(tuple, weights)),
        top=tuple(
            Cell(
                coefficient=row,
                start_s=edges[column],
                end_s=edges[column + 1],
                weight=weights[row][column],
            )
            for row, column in attribution.top_cells()
        ),
        start_s=edges[0],
        end_s=edges[-1],
        cnn=probability(window.logit),
        phones=window.phones,
    )
