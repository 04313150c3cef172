"""Parses YAML into plain data, with limits on its size. It is YAML 1.2, so `2e-4` is a number."""

import warnings
from dataclasses import dataclass, field
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.reader import ReaderError

from trainables.script.command import PLACEHOLDER
from tuner.errors import BadInput

MAX_BYTES = 64 * 1024
MAX_DEPTH = 16
MAX_VALUES = 10_000


class _Constructor(SafeConstructor):
    """Leaves `2026-01-31` as text, since here it is a name or a folder."""


_Constructor.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str)


@dataclass
class _Open:
    """A list or mapping whose end has not been read yet."""

    anchor: str | None
    values_before: int
    is_mapping: bool
    children: int = 0
    depth: int = 1
    key: str = ""
    lines: dict[str, int] = field(default_factory=dict)


def _parser() -> YAML:
    parser = YAML(typ="safe", pure=True)
    parser.Constructor = _Constructor
    parser.allow_duplicate_keys = True  # ruamel would stop at the first, and `_survey` reports all
    return parser


def _survey(text: bytes | str) -> list[str]:
    """Enforce the limits before anything is built, with aliases expanded. Returns a message for each duplicate key."""
    repeated: list[str] = []
    stack = [_Open(None, 0, is_mapping=False)]
    anchored: dict[str | None, tuple[int, int]] = {}
    values = 0
    for event in _parser().parse(text):
        line, parent = event.start_mark.line + 1, stack[-1]
        size, depth = anchored.get(event.anchor, (1, 0)) if isinstance(event, events.AliasEvent) else (1, 0)
        if isinstance(event, events.CollectionEndEvent):
            stack.pop()
            anchored[parent.anchor] = (values - parent.values_before, parent.depth)
            stack[-1].depth = max(stack[-1].depth, parent.depth + 1)
        elif isinstance(event, events.NodeEvent):
            if parent.is_mapping and parent.children % 2 == 0:
                if not isinstance(event, events.ScalarEvent):
                    raise BadInput(f"line {line}: a key must be plain text. Is a bracket doubled?")
                parent.key = event.value
                if parent.key in parent.lines:
                    place = ".".join(level.key for level in stack if level.is_mapping)
                    first = parent.lines[parent.key]
                    repeated.append(f"{place}: is given twice, on lines {first} and {line}. Keep one.")
                parent.lines[parent.key] = line
            parent.children += 1
            parent.depth = max(parent.depth, depth + 1)
            if isinstance(event, events.CollectionStartEvent):
                stack.append(_Open(event.anchor, values, isinstance(event, events.MappingStartEvent)))
            elif isinstance(event, events.AliasEvent) and any(level.anchor == event.anchor for level in stack):
                raise BadInput(f"line {line}: the alias *{event.anchor} refers to itself")
            values += size
            if len(stack) - 1 + depth > MAX_DEPTH:
                raise BadInput(f"line {line}: nested deeper than the limit of {MAX_DEPTH} levels")
            if values > MAX_VALUES:
                raise BadInput(f"line {line}: more than the limit of {MAX_VALUES:,} values, with aliases written out")
    return repeated


def _explain(error: MarkedYAMLError) -> str:
    mark, start = error.problem_mark, error.context_mark
    problem = f"line {mark.line + 1}, column {mark.column + 1}: not valid YAML: {error.problem}"
    cause, text = str(error.problem), getattr(mark, "buffer", None) or ""
    if "'\\t'" in cause:
        return f"{problem}. Indent with spaces, not tabs."
    if "\u00a0" in text:
        return f"{problem}. The file holds a no-break space, as pasted text often does; type a plain one."
    if "got '{'" in cause and "${env:" in text:
        return f"{problem}. Within braces or brackets, put a variable in quotes: '${{env:NAME}}'."
    if "but got" in cause and PLACEHOLDER.search(text):
        return f"{problem}. Within braces or brackets, put text with {{output}} or the like in quotes."
    if "escape" in cause:
        return f"{problem}. Put a path with backslashes in single quotes."
    return f"{problem} ({error.context} from line {start.line + 1})" if start else problem


def parse(text: bytes | str) -> tuple[Any, list[str]]:
    """The data, and the problems that did not prevent reading it."""
    if len(text) > MAX_BYTES:
        raise BadInput(f"larger than the limit of {MAX_BYTES // 1024} KiB")
    try:
        with warnings.catch_warnings(action="ignore"):
            repeated = _survey(text)
            documents = [document for document in _parser().load_all(text) if document is not None]
    except ReaderError as error:
        raise BadInput(f"position {error.position}: not plain text ({error.reason}). Save it as UTF-8.") from None
    except MarkedYAMLError as error:
        raise BadInput(_explain(error)) from None
    except (YAMLError, ValueError, KeyError, AssertionError) as error:  # ruamel's own, for a wrong tag or %YAML line
        raise BadInput(f"not valid YAML: {error}") from None
    if len(documents) > 1:
        raise BadInput("holds several YAML documents. Remove the `---` between them.")
    return (documents[0] if documents else None), repeated
