"""Templates that escape whatever they are given."""

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from phonoscope import result_measures
from phonoscope.result import NOT_A_DIAGNOSIS, TYPICAL_CAVEAT
from phonoscope.views import formats, wording
from phonoscope.views.plots.explanation import explanation_plot, phones_under
from phonoscope.views.plots.gauges import range_gauge, score_gauge
from phonoscope.views.plots.spider import NOTABLE_Z, spider_plot
from phonoscope.views.plots.trend import trend_plot


def environment(*packages: str) -> Environment:
    """The report's templates, and those in the `templates` folder of each of `packages`."""
    templates = Environment(
        loader=ChoiceLoader([PackageLoader(name) for name in ("phonoscope.views", *packages)]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.filters.update(number=formats.number, moment=formats.moment, span=formats.span)
    templates.globals.update(
        NOT_A_DIAGNOSIS=NOT_A_DIAGNOSIS,
        NOTABLE_Z=NOTABLE_Z,
        TYPICAL_CAVEAT=TYPICAL_CAVEAT,
        measures=result_measures,
        wording=wording,
        explanation_plot=explanation_plot,
        phones_under=phones_under,
        range_gauge=range_gauge,
        score_gauge=score_gauge,
        spider_plot=spider_plot,
        trend_plot=trend_plot,
    )
    return templates
