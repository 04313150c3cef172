"""A search's own copy of the weights that it starts from, as with `pretrained: runs/faces`.

If the earlier search is extended, its `best/` is replaced and the old weights are deleted. Trials then read the copy.
"""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tuner.record.model import Snapshot
from tuner.record.store import checksums
from tuner.spec.plan import Plan
from tuner.support.files import copy_folder, flush, is_file, is_folder, remove, slug, stamps


@dataclass(frozen=True)
class StartWeights:
    key: str  # the setting
    given: Path  # its value: an output folder, its `best/`, or a file in that
    copies: Path  # the folder that holds all of this search's copies

    @classmethod
    def of(cls, plan: Plan, values: dict[str, Any]) -> StartWeights | None:
        key = _key(plan)
        given = values.get(key)
        if plan.start_copies is None or not isinstance(given, str) or not Path(given).is_absolute():
            return None
        return cls(key, Path(given), plan.start_copies)

    @property
    def source(self) -> Path:
        """The earlier search's output folder."""
        for path in (self.given, self.given.parent):
            if path.name == "best":
                return path.parent
        return self.given

    @property
    def copy(self) -> Path:
        """Like an output folder, it holds a `best/`."""
        tag = hashlib.sha256(bytes(self.given)).hexdigest()[:8]
        return self.copies / f"{slug(self.source.name)}-{tag}"

    def current(self) -> Path:
        """The value for the trainer: the given path while its files are unchanged, and otherwise the copy."""
        # Not `is_folder`: another node of a cluster may have no access to the output folder.
        if not self.copy.is_dir() or _stamps_of_best(self.copy) == _stamps_of_best(self.source):
            return self.given
        return self.copy / self.given.relative_to(self.source)


def _key(plan: Plan) -> str:
    return plan.config_class.starts_from or "pretrained"


def _stamps_of_best(folder: Path) -> dict[Path, tuple[int, int]]:
    return {file.relative_to(folder): stamp for file, stamp in stamps(folder / "best").items()}


def keep_copies(plan: Plan, snapshot: Snapshot) -> None:
    """Copy the weights of the baseline, and of each searched or included value, unless a copy exists."""
    key = _key(plan)
    searched = plan.spec.space.get(key)
    points = [plan.values({}), *plan.spec.include]
    if isinstance(searched, list):
        points += [{key: value} for value in searched]
    for point in points:
        weights = StartWeights.of(plan, point)
        if weights is None:
            continue
        if not snapshot.has_evaluations:
            remove(weights.copy)  # no result depends on it yet, and the earlier search may have improved
        if not is_folder(weights.copy) and _can_copy(weights, snapshot):
            _copy(weights)


def _can_copy(weights: StartWeights, snapshot: Snapshot) -> bool:
    best = weights.source / "best"
    if not (is_file(weights.source / "owner.json") and is_folder(best)):
        return False  # the user's own files, which no search replaces
    recorded = snapshot.start_digests.get(str(weights.given))
    return recorded is None or recorded in checksums(best).values()  # or it is too late: they have been replaced


def _copy(weights: StartWeights) -> None:
    draft = weights.copy.with_name(f".{weights.copy.name}.tmp")
    remove(draft)
    draft.mkdir(parents=True)
    copy_folder(weights.source / "best", draft / "best")
    flush(*draft.rglob("*"), draft)
    draft.rename(weights.copy)
    flush(weights.copies)
