"""The spider plot of Jiao, Berisha and Liss's section 3.3."""

import math

from markupsafe import Markup

from phonoscope.core.phonology import FEATURES
from phonoscope.messages.live_profile import LiveProfile
from phonoscope.messages.result import Profile
from phonoscope.views.plots import svg
from phonoscope.views.wording import SOUND_CLASSES

AXES = FEATURES[3:]
"""The paper leaves out the first three, which are sums of the others."""
NOTABLE_Z = 2.0  # the usual edge of a reference range
_SIZE = (520, 404)
_CENTRE = (260, 196)
_RADIUS = 136
_RIM = 1.75  # the ratio at the rim: fixed, so that two plots can be compared by eye


def _point(axis: int, radius: float) -> svg.Point:
    angle = math.tau * axis / len(AXES)
    return _CENTRE[0] + radius * math.sin(angle), _CENTRE[1] - radius * math.cos(angle)


def _radius(ratio: float) -> float:
    return _RADIUS * svg.fraction(ratio, 0, _RIM)


def _polygon(ratios: list[float]) -> list[svg.Point]:
    return [_point(axis, _radius(ratio)) for axis, ratio in enumerate(ratios)]


def ratios(profile: Profile | None) -> list[float]:
    """One for each axis, or none where no norms apply."""
    features = [profile.features.get(name) for name in AXES] if profile else []
    known = [feature.ratio for feature in features if feature and feature.ratio is not None]
    return known if len(known) == len(AXES) else []


def _label(axis: int) -> list[Markup]:
    name = AXES[axis]
    x, y = _point(axis, _RADIUS + 8)
    anchor = "middle" if axis % 6 == 0 else "start" if axis < 6 else "end"
    y -= 3 + 18 * math.cos(math.tau * axis / len(AXES)) ** 3
    sounds = SOUND_CLASSES[name]
    return [
        svg.text("name", (x, y), sounds.plain, anchor=anchor),
        svg.text("note", (x, y + 15), f"{name}: {sounds.examples}", anchor=anchor),
    ]


def _frame(spreads: list[float]) -> list[Markup]:
    band = "".join(
        svg.outline(_polygon([1 + side * spread for spread in spreads]), closed=True)
        for side in (1, -1)
    )
    parts = [svg.dot("grid", _CENTRE, _radius(ratio)) for ratio in (0.5, 1.5)]
    for axis in range(len(AXES)):
        parts += [svg.line("grid", _CENTRE, _point(axis, _RADIUS)), *_label(axis)]
    parts += [svg.element("path", "band", d=band), svg.dot("mean", _CENTRE, _radius(1))]
    for ratio in (0.5, 1.5):
        x, y = _point(0, _radius(ratio))
        parts.append(svg.text("tick", (x + 4, y - 3), f"{ratio:g}"))
    return parts


def _legend(with_earlier: bool) -> list[Markup]:
    y = _SIZE[1] - 10
    x = 2 if with_earlier else 50
    parts = [
        svg.box("band", (x, y - 6), (22, 12)),
        svg.line("mean", (x, y), (x + 22, y)),
        svg.text("note", (x + 28, y + 4), "healthy mean ± 1 SD"),
        svg.line("speaker", (x + 172, y), (x + 194, y)),
        svg.dot("value", (x + 183, y), 3),
        svg.text("note", (x + 200, y + 4), "this speech"),
        svg.diamond("notable", (x + 296, y), 5.5),
        svg.text("note", (x + 306, y + 4), "2 SD or more off"),
    ]
    if with_earlier:
        parts += [
            svg.line("earlier", (x + 430, y), (x + 454, y)),
            svg.text("note", (x + 460, y + 4), "earlier"),
        ]
    return parts


def spider_plot(profile: Profile | None, earlier: Profile | None = None) -> Markup:
    """Empty where no norms apply."""
    now, before = ratios(profile), ratios(earlier)
    if profile is None or not now:
        return Markup()
    spreads = [profile.features[name].ratio_sd or 0.0 for name in AXES]
    parts = [*_frame(spreads), *_legend(bool(before))]
    if before:
        parts.append(svg.line("earlier", *_polygon(before), closed=True))
    parts.append(svg.line("speaker", *_polygon(now), closed=True))
    notable = []
    for name, ratio, point in zip(AXES, now, _polygon(now), strict=True):
        finding = f"{name} {ratio:.2f} times the healthy mean"
        if abs(profile.features[name].z or 0) >= NOTABLE_Z:
            notable.append(finding)
            parts.append(svg.diamond("notable", point, 5.5, svg.tooltip(finding)))
        else:
            parts.append(svg.dot("value", point, 3, svg.tooltip(finding)))
        if ratio > _RIM:
            at = (point[0], point[1] + (17 if point[1] < _CENTRE[1] else -9))
            parts.append(svg.text("tick beyond", at, f"{ratio:.1f}", anchor="middle"))
    summary = "; ".join(notable) or "every class is within 2 standard deviations of healthy speech"
    return svg.drawing("spider", _SIZE, f"Spider plot of 12 sound classes: {summary}.", parts)


def live_spider_plot(live: LiveProfile | None) -> Markup:
    """A rough sample supports no finding, so nothing is marked. Without any, the bare frame."""
    shares, healthy = (live.shares or {}, live.healthy or {}) if live else ({}, {})
    now = [shares[name] / healthy[name] for name in AXES if name in shares and healthy.get(name)]
    parts = _frame([0.0] * len(AXES))
    if len(now) == len(AXES):
        parts.append(svg.line("speaker", *_polygon(now), closed=True))
    return svg.drawing("spider", _SIZE, "Live spider plot of 12 sound classes.", parts)
