"""Starts a script in its folder and environment, and explains its failures to the user."""

import math
import os
import shlex
import shutil
import signal
import sys
import time
from collections.abc import Callable
from pathlib import Path

from trainables import SettingError
from trainables.script import ScriptConfig
from trainables.script.process import ScriptProcess
from trainables.script.readings import Reading, Readings
from tuner.engine.messages import Outage, PackedConfig
from tuner.engine.script.travel import after_an_edit, script_folder
from tuner.policy.decisions import Failure
from tuner.spec.messages import near_miss
from tuner.spec.script_files import changed_files
from tuner.spec.secrets import masked
from tuner.support import python_path
from tuner.support.files import exists
from tuner.support.redact import VARIABLE, redact

_SIGNALS = {128 + number: number.name for number in signal.Signals}
_FROM_OUTSIDE = ("SIGKILL", "SIGTERM", "SIGHUP")
_NAMES_SHOWN = 8


def _environment() -> dict[str, str]:
    """`python` is the one that runs the search, even if its environment is not activated."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)])
    return os.environ | {"PATH": path, "PYTHONPATH": python_path.users(), "PYTHONUNBUFFERED": "1"}


def _unpack(packed: PackedConfig) -> ScriptConfig:
    config = packed.unpack()
    assert isinstance(config, ScriptConfig)
    return config


def _for_a_shell(word: str) -> str:
    """Quote a word for a shell: without its secrets, and with each ${env:NAME} as a shell variable."""
    quoted = ""
    for index, part in enumerate(VARIABLE.split(redact(word))):
        is_variable = index % 2 == 1
        if is_variable:
            quoted += f'"${{{part}}}"'
        elif part:
            quoted += shlex.quote(part)
    return quoted or "''"


def check_program(packed: PackedConfig) -> None:
    program, *_ = _unpack(packed).words("")
    folder = script_folder(packed)
    if not shutil.which(folder / program if "/" in program else program, path=_environment()["PATH"]):
        way_out = f" Put what runs it first, as in: python {program}" if (folder / program).is_file() else ""
        raise SettingError("command", f"{program} is not a program that can be run here.{way_out}")


class Launch:
    def __init__(self, packed: PackedConfig) -> None:
        self._config, self._folder, self._digests = _unpack(packed), script_folder(packed), packed.code.digests
        self._readings = Readings(self._config.objective.name, self._config.pattern)

    def start(self, output: Path, on_value: Callable[[Reading], None], on_exit: Callable[[int], None]) -> ScriptProcess:
        words, self._started = self._config.words(str(output)), time.time()
        return ScriptProcess(words, self._folder, _environment(), self._readings, on_value, on_exit)

    def edited(self, within_seconds: float = math.inf) -> Outage | None:
        """An `Outage` if the script's code was changed no later than `within_seconds` after its start."""
        changed = changed_files(self._digests, self._folder)
        files = (self._folder / name for name in changed)
        is_soon = any(not exists(file) or file.stat().st_mtime < self._started + within_seconds for file in files)
        return after_an_edit(changed) if is_soon else None

    def _to_paste(self) -> str:
        """The command for the user's shell. It uses a new output folder, as the trial's own may be gone by then."""
        words = masked(self._config.words("${env:output}"))
        before = "output=$(mktemp -d) && " if self._config.holds("output") else ""
        return f"{before}cd {shlex.quote(str(self._folder))} && {' '.join(map(_for_a_shell, words))}"

    def _details(self) -> str:
        lines = "".join(f"  {line}\n" for line in self._readings.last_lines)
        printed = f"Its last lines:\n{lines}" if lines else "It printed nothing.\n"
        return f"{printed}To run it yourself:\n  {self._to_paste()}"

    def exited(self, status: int, was_resuming: bool = False) -> Failure:
        if name := _SIGNALS.get(status):
            return Failure("crash" if name in _FROM_OUTSIDE else "error", f"the script got {name}", self._details())
        last = f": {self._readings.last_lines[-1].strip()}" if self._readings.last_lines else ""
        reason = f"the script exited with status {status}{last}"
        return Failure("load" if was_resuming else "error", reason, self._details())

    def never_printed(self) -> Failure:
        metric, names = self._config.objective.name, self._readings.names_seen()
        if self._config.pattern:
            return Failure(
                "silent", "the script printed no line with a number that config.pattern finds", self._details()
            )
        seen = f" It printed {', '.join(names[:_NAMES_SHOWN])}.{near_miss(metric, names)}" if names else ""
        reason = f"the script never printed `{metric}: <number>`.{seen} Set config.metric, or config.pattern."
        return Failure("silent", reason, self._details())
