"""Reads the searches that `learn_from` names. Only their records are read, and none of their code runs."""

from tuner.analysis.lessons import lesson
from tuner.errors import BadInput, describe
from tuner.record.folder import Folder
from tuner.record.model import Lesson, Snapshot
from tuner.spec.plan import Plan
from tuner.support.files import exists


def _read(place: str, plan: Plan, own: Folder) -> Lesson:
    folder = Folder(place)
    if folder.path.resolve() == own.path.resolve():
        raise BadInput(f"{place}: is this search's own output folder. Give the new search another name or --output.")
    try:
        earlier = folder.read()
    except BadInput:
        raise
    except Exception as error:
        raise BadInput(f"{place}: its record cannot be read: {describe(error)}") from None
    baseline = plan.masked({})
    return lesson(earlier, place, {key: baseline.get(key) for key in plan.spec.search})


def read_lessons(plan: Plan, own: Folder, stored: Snapshot | None) -> tuple[Lesson, ...]:
    """The record keeps each lesson, so the search can continue after an earlier one is moved or deleted."""
    kept = {item.folder: item for item in stored.header.lessons} if stored else {}
    lessons = []
    problems: list[str] = []
    for place in dict.fromkeys(plan.spec.learn_from):
        try:
            is_gone = place in kept and not exists(Folder(place).path)
            lessons.append(kept[place] if is_gone else _read(place, plan, own))
        except BadInput as error:
            problems += error.within("learn_from").problems
    if problems:
        raise BadInput(*problems).within(plan.source)
    return tuple(lessons)
