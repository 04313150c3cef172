"""Users' names in a form that MLflow accepts. Different names stay different."""

import re
from collections.abc import Callable, Iterable
from itertools import count

from trainables import Objective

SEARCH_TAG = "tuner.search"  # of an experiment, with the search's id
_LONGEST = 240  # of MLflow's 250, so that a number fits after it


def metric_name(name: str) -> str:
    """MLflow refuses a whole batch for one name that it cannot use as a path."""
    parts = (re.sub(r"[^\w.\- ]", "_", part).strip(".") or "_" for part in name[:_LONGEST].split("/"))
    return "/".join(parts)[:_LONGEST]


def best_name(objective: Objective) -> str:
    return metric_name(f"best_{objective.name}")


def distinct(
    groups: Iterable[Iterable[str]], clean: Callable[[str], str] = metric_name, reserved: Iterable[str] = ()
) -> dict[str, str]:
    """A clean, unique name for each name: one that is taken gets a number. A later group changes no earlier name."""
    names: dict[str, str] = {}
    taken = set(reserved)
    for group in groups:
        for name in sorted(set(group) - names.keys(), key=lambda name: (clean(name) != name, name)):
            numbered = (clean(name) if number == 1 else f"{clean(name)}-{number}" for number in count(1))
            names[name] = next(free for free in numbered if free not in taken)
            taken.add(names[name])
    return names
