"""A grid's points by name, as its charts and tables show them."""

from tuner.analysis.comparison import Contender, of_point
from tuner.analysis.equal_steps import is_beside_the_space
from tuner.analysis.ranking import Point, has_several_seeds, ranked_points
from tuner.record.model import Snapshot

MOST_POINTS = 24  # that get a colour, or a row in a comparison


def _name(snapshot: Snapshot, point: Point) -> str:
    params = point.params
    if is_beside_the_space(snapshot, point.best):
        params = {key: value for key, value in params.items() if value != snapshot.baseline.setting(key)}
    return ", ".join(f"{key}={value}" for key, value in params.items()) or "baseline"


def named_points(snapshot: Snapshot) -> dict[str, Point]:
    """In the grid's order, or best first if they are too many to show. Empty unless the search is a grid."""
    points = ranked_points(snapshot) if snapshot.spec.is_grid else []
    if len(points) <= MOST_POINTS:
        points.sort(key=lambda point: min(trial.number for trial in point.trials))
    named: dict[str, Point] = {}
    for point in points:
        name = _name(snapshot, point)
        if name in named:
            name = f"{name} (trial {point.best.number})"
        named[name] = point
    return named


def contenders(snapshot: Snapshot) -> list[Contender]:
    """Empty unless the search is a grid with seeds, and has two points to compare."""
    points = named_points(snapshot) if has_several_seeds(snapshot) else {}
    if len(points) < 2:
        return []
    return [of_point(name, snapshot, point) for name, point in points.items()]
