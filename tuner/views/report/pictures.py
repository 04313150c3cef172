"""The pictures that the pages show, embedded."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass

from tuner.analysis.comparison import Contender
from tuner.analysis.result import winner
from tuner.record.model import Snapshot, Trial
from tuner.record.store import Store
from tuner.views import words

_MOMENTS = 4


@dataclass(frozen=True)
class Picture:
    caption: str
    source: str


def _picture(store: Store, caption: str, file: str) -> Picture | None:
    png = store.picture(file)
    return Picture(caption, f"data:image/png;base64,{base64.b64encode(png).decode()}") if png else None


def strip(snapshot: Snapshot, store: Store, trial: Trial) -> list[Picture]:
    """The trainer's first picture at a few steps, including the trial's best, and then the real images."""
    shown = trial.pictured
    if not shown:
        return []
    last, peak = len(shown) - 1, snapshot.best_of(shown)
    best_step = snapshot.peak(trial).step
    moments = {0, last // 4, last // 2, last}
    if shown.index(peak) not in moments and len(moments) == _MOMENTS:
        moments.remove(last // 2)
    found = []
    for index in sorted({*moments, shown.index(peak)}):
        item = shown[index]
        caption = f"step {item.step}: {words.number(item.value)}"
        if item.step == best_step:
            caption += " (its best)"
        found.append(_picture(store, caption, next(iter(item.pictures.values()))))
    if snapshot.spec.is_script:  # its pictures have no fixed names, so all are shown
        others = list(shown[-1].pictures.items())[1:]
        found += [_picture(store, name, file) for name, file in others if name != "real"]
    if "real" in peak.pictures:
        found.append(_picture(store, "real images", peak.pictures["real"]))
    return [picture for picture in found if picture]


def nearest(snapshot: Snapshot, store: Store) -> Picture | None:
    won = winner(snapshot)
    if won is None or snapshot.spec.is_script or "nearest" not in won.evaluation.pictures:
        return None
    caption = (
        "In each pair, a sample of the best checkpoint is on the left, and its nearest training image on the right."
    )
    return _picture(store, caption, won.evaluation.pictures["nearest"])


def side_by_side(contenders: Sequence[Contender], stores: Sequence[Store]) -> list[Picture]:
    """The first picture of each contender's best run, and the real images once."""
    found, real = [], None
    for contender, store in zip(contenders, stores, strict=True):
        if shown := contender.best_run.pictured:
            peak = contender.snapshot.best_of(shown)
            caption = f"{contender.entry.name}, step {peak.step:,}"
            found.append(_picture(store, caption, next(iter(peak.pictures.values()))))
            if real is None and "real" in peak.pictures:
                real = _picture(store, "real images", peak.pictures["real"])
    return [picture for picture in [*found, real] if picture]
