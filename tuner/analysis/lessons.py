"""What a later search can learn from an earlier one."""

from tuner.analysis.curves import curves
from tuner.errors import BadInput
from tuner.record.model import Curve, Lesson, Snapshot
from tuner.spec.model import Params
from tuner.spec.plan import identity


def _last_score(curve: Curve) -> float:
    _progress, score = curve.scores[-1]
    return score


def lesson(earlier: Snapshot, folder: str, baseline: Params) -> Lesson:
    """`baseline` has the later search's value of each searched setting. It fills in those that the earlier lacks."""
    found = sorted(curves(earlier, baseline), key=_last_score)
    if not earlier.ranking():
        raise BadInput(f"{folder}: has no result to learn from")
    if len({identity(curve.params) for curve in found}) < 2:
        raise BadInput(f"{folder}: its trials differ in none of the searched settings ({', '.join(baseline)})")
    known = {key for trial in earlier.trials for key in [*trial.settings, *trial.params]}
    lacking = {key: value for key, value in baseline.items() if key not in known}
    return Lesson(
        folder=folder, curves=tuple(item.model_copy(update={"params": item.params | lacking}) for item in found)
    )
