"""From a spec's `command` and `args` to the words of a command line."""

import json
import os
import re
import shlex
from collections.abc import Mapping
from typing import Any

PLACEHOLDER = re.compile(r"(?<!\$)\{(steps|seed|output|args\.[^{}\s]+)\}")

_SHELL_SYNTAX = re.compile(r"&&|\|\|?|[;&]|[12&]?>\S*|<")
_SHELL_VARIABLE = re.compile(r"(?:-\S+=)?\$\{?([A-Za-z_]\w*)\}?(?:/\S*)?")
_NO_SHELL = "needs a shell, and the command is never run by one."


def split(command: str) -> list[str]:
    """Splits by a shell's rules for quotes. Raises `ValueError` for anything else that would need a shell."""
    one_line = re.sub(r"(?<=\s)\\\s", " ", command)  # a backslash that continued a pasted line
    try:
        words = shlex.split(one_line)
    except ValueError:
        raise ValueError("has a quote that is not closed, or ends in a backslash") from None
    if words and re.match(r"\w+=", words[0]):
        raise ValueError(f"setting a variable {_NO_SHELL} Put `env` before it.")
    for word in words:
        if _SHELL_SYNTAX.fullmatch(word):
            raise ValueError(f"{word} {_NO_SHELL} Move it into a shell script. The output is kept under logs/ anyway.")
        if variable := _SHELL_VARIABLE.fullmatch(word):
            raise ValueError(f"${variable[1]} {_NO_SHELL} Write ${{env:{variable[1]}}}.")
    return words


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _fill(word: str, values: Mapping[str, str]) -> str:
    expanded = os.path.expanduser(word) if word.startswith("~/") else word  # noqa: PTH111 (Path drops a last slash)
    return PLACEHOLDER.sub(lambda match: values.get(match[1], match[0]), expanded)


def build(command: list[str], args: Mapping[str, Any], steps: int, seed: int, output: str) -> list[str]:
    """Each value is one word, or a part of one. An argument that the command does not place is appended."""
    values = {"steps": str(steps), "seed": str(seed), "output": output}
    values |= {f"args.{name}": _fill(_text(value), values) for name, value in args.items()}
    placed = {name for word in command for name in PLACEHOLDER.findall(word)}
    words = [_fill(word, values) for word in command]
    for name, value in args.items():
        if f"args.{name}" in placed or value is False:
            continue
        option = name if name.startswith("-") else f"--{name}"
        text = values[f"args.{name}"]
        if value is True:
            words.append(option)
        elif text.startswith("-"):  # argparse would take -1e-05 for an option
            words.append(f"{option}={text}")
        else:
            words += [option, text]
    return words
