"""What all charts share: axes, lines, bands and colours."""

import html
from collections.abc import Sequence
from statistics import fmean, stdev
from typing import Any

import plotly.graph_objects as go
from plotly.colors import hex_to_rgb, qualitative

from tuner.views import words

BEST, BASELINE, OTHER, STOP, DIVERGED = "#0b6e4f", "#c8501e", "#a3adb8", "#4a5561", "#c1121f"
PALETTE: list[str] = qualitative.D3 + qualitative.Dark24
MOST_POINTS = 200  # in one line, since every point slows the browser down

Point = tuple[Any, float]


def text(value: Any) -> str:
    """The value as a label. It is escaped, because Plotly interprets HTML tags in labels."""
    return html.escape(words.number(value), quote=False)


def scale(values: Sequence[Any]) -> dict[str, Any]:
    """A log axis, if the values are positive and span about a decade or more."""
    if not values or not all(isinstance(value, int | float) and value > 0 for value in values):
        return {}
    ratio = max(values) / min(values)
    if ratio <= 8:
        return {}
    # On a range of a few decades, Plotly's default ticks overlap.
    if ratio < 100:
        return {"type": "log", "dtick": "D2"}
    return {"type": "log", "dtick": 1 if ratio < 10_000 else None}


def new_figure(x: str, y: str, *, values: Sequence[float] = ()) -> go.Figure:
    axis = {"automargin": True, "zeroline": False, "gridcolor": "#eceff2", "minorloglabels": "complete"}
    layout = {
        "template": "none",
        "margin": {"l": 10, "r": 10, "t": 10, "b": 10},
        "font": {"family": "system-ui, sans-serif", "size": 12},
        "legend": {"orientation": "h", "y": 1, "yanchor": "bottom", "x": 0, "traceorder": "normal"},
        "hovermode": "closest",
        "xaxis": {"title": text(x), "exponentformat": "none", **axis},
        "yaxis": {"title": text(y), **scale(values), **axis},
    }
    return go.Figure(layout=layout)


def thinned(points: Sequence[Point], most: int = MOST_POINTS) -> list[Point]:
    """About `most` points, densest at the start, where a learning curve bends. It keeps both ends and extremes."""
    if len(points) <= most:
        return list(points)
    values = [value for _, value in points]
    kept = {round((index / (most - 1)) ** 2 * (len(points) - 1)) for index in range(most)}
    return [points[index] for index in sorted({*kept, values.index(min(values)), values.index(max(values))})]


def add(figure: go.Figure, name: str, points: Sequence[Point | None], labels: Sequence[str] = (), **style: Any) -> None:
    """None leaves a gap. Without `labels`, every point is called `name`."""
    if points:
        xs, ys = zip(*(point or (None, None) for point in points), strict=True)
        hover = "%{text}<br>%{x}: %{y:.4g}<extra></extra>"
        figure.add_scatter(x=xs, y=ys, name=name, text=labels or name, hovertemplate=hover, **style)


def line(colour: str, width: float, points: int) -> dict[str, Any]:
    """With markers only while the points are few enough to be told apart."""
    mode = "lines+markers" if points <= 40 else "lines"
    return {"mode": mode, "line": {"color": colour, "width": width}, "marker": {"size": width + 1}}


def add_line(figure: go.Figure, name: str, points: Sequence[Point], colour: str, width: float = 2) -> None:
    add(figure, name, thinned(points), showlegend=True, legendgroup=name, **line(colour, width, len(points)))


def add_band(figure: go.Figure, name: str, lower: Sequence[Point], upper: Sequence[Point], colour: str) -> None:
    """Adds a shaded band to the line called `name`."""
    xs, ys = zip(*thinned(lower), *thinned(upper)[::-1], strict=True)
    shade = "rgba({}, {}, {}, 0.16)".format(*hex_to_rgb(colour))
    style = {"mode": "none", "fill": "toself", "fillcolor": shade, "hoverinfo": "skip", "showlegend": False}
    figure.add_scatter(x=xs, y=ys, name=f"{name}: band", legendgroup=name, **style)


def add_mean(figure: go.Figure, name: str, curves: Sequence[Sequence[Point]], colour: str) -> None:
    """The mean of several seeds, ± one standard deviation, over the steps that all reached."""
    columns = []
    for points in zip(*curves, strict=False):
        xs, ys = zip(*points, strict=True)
        columns.append((xs[0], ys))
    label = text(name) + (f" (mean of {len(curves)})" if len(curves) > 1 else "")
    if columns and len(curves) > 1:
        # On a log axis, a band must not reach 0.
        floor = min(min(values) for _, values in columns) / 2 if figure.layout.yaxis.type == "log" else float("-inf")
        lower = [(x, max(floor, fmean(values) - stdev(values))) for x, values in columns]
        add_band(figure, label, lower, [(x, fmean(values) + stdev(values)) for x, values in columns], colour)
    add_line(figure, label, [(x, fmean(values)) for x, values in columns], colour)
