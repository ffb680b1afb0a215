"""SVG elements in which text stays text."""

from collections.abc import Iterable

from markupsafe import Markup, escape

Point = tuple[float, float]


def element(name: str, kind: str, *children: str, **attributes: float | str) -> Markup:
    """`kind` is the CSS class. Children that are not Markup are escaped."""
    opening = f' class="{kind}"' if kind else ""
    for key, value in attributes.items():
        shown = escape(value) if isinstance(value, str) else f"{value:.4g}"
        opening += f' {key.replace("_", "-")}="{shown}"'
    return Markup(f"<{name}{opening}>{''.join(map(escape, children))}</{name}>")


def drawing(kind: str, size: Point, description: str, parts: Iterable[Markup]) -> Markup:
    box = f"0 0 {size[0]:g} {size[1]:g}"
    return element("svg", f"plot {kind}", *parts, viewBox=box, role="img", aria_label=description)


def text(kind: str, at: Point, *content: str, anchor: str = "start") -> Markup:
    return element("text", kind, *content, x=at[0], y=at[1], text_anchor=anchor)


def outline(points: Iterable[Point], *, closed: bool = False) -> str:
    return "M" + "L".join(f"{x:.1f} {y:.1f}" for x, y in points) + ("Z" if closed else "")


def line(kind: str, *points: Point, closed: bool = False) -> Markup:
    return element("path", kind, d=outline(points, closed=closed))


def box(kind: str, at: Point, size: Point, **attributes: float | str) -> Markup:
    return element("rect", kind, x=at[0], y=at[1], width=size[0], height=size[1], **attributes)


def dot(kind: str, at: Point, radius: float, *children: str) -> Markup:
    return element("circle", kind, *children, cx=at[0], cy=at[1], r=radius)


def diamond(kind: str, at: Point, radius: float, *children: str) -> Markup:
    x, y = at
    corners = [(x, y - radius), (x + radius, y), (x, y + radius), (x - radius, y)]
    return element("path", kind, *children, d=outline(corners, closed=True))


def tooltip(content: str) -> Markup:
    return element("title", "", content)


def fraction(value: float, low: float, high: float) -> float:
    """Where `value` lies from `low` to `high`, held within 0 to 1."""
    return min(max((value - low) / (high - low), 0.0), 1.0) if high > low else 0.5
