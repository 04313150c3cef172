"""The settings of `trainer: script`."""

import json
import re
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from trainables.protocol import Measurement, Objective, Operational, SettingError, Trainer, TrainerConfig
from trainables.script import command as commands

_FIXED = Measurement(rescore=False)
_USUALLY_MAXIMISED = re.compile(
    r"(?<![a-z])(acc|accuracy|auc|coverage|f1|inception.score|is|precision|psnr|recall|reward|ssim)$", re.IGNORECASE
)


class Arguments(BaseModel):
    """The script's own arguments, which need no declaration."""

    model_config = ConfigDict(frozen=True, extra="allow")

    @model_validator(mode="before")
    @classmethod
    def _check(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            raise SettingError("args", "must hold `name: value` pairs, such as {lr: 0.0002}")
        for name, value in given.items():
            if not re.fullmatch(r"[^\s={}]+", name) or not name.isprintable():
                raise SettingError(f"args.{name}", "is not an argument's name. Write `name: value`, with a space.")
            if name.isdecimal():
                raise SettingError(f"args.{name}", "is not an argument's name. Decimals need a point, not a comma.")
            if isinstance(value, dict) or re.search(r"\\u0000|^(NaN|-?Infinity)$", json.dumps(value, default=str)):
                raise SettingError(f"args.{name}", "must be a finite number, text, true, false or a list")
        return {name: value for name, value in given.items() if value is not None}


class ScriptConfig(TrainerConfig):
    command: Annotated[list[str], _FIXED] = Field(
        min_length=1,
        description="The command that starts the script, as text or as a list of words. It is never run by a shell. "
        "It may contain the placeholders `{steps}`, `{seed}`, `{output}` and `{args.NAME}`.",
    )
    args: Arguments = Field(
        default=Arguments(),
        description="The script's arguments, with their values for the baseline. Each is appended as `--name value`, "
        "unless the command contains `{args.NAME}`.",
    )
    metric: Annotated[str, _FIXED] = Field(
        default="fid", pattern=r"\S", description="The name of the metric to optimise, as the script prints it."
    )
    mode: Annotated[Literal["min", "max"], _FIXED] = Field(
        default="min", description="Whether to minimise or to maximise the metric."
    )
    pattern: Annotated[str | None, _FIXED] = Field(
        default=None,
        description="A regular expression whose first group matches the metric's value. Use it if the script does not "
        "print `name: value`.",
    )
    files: Annotated[list[str], Operational()] = Field(
        default=[], description="Other files or folders next to the spec that belong to the script, such as `conf`."
    )

    @field_validator("command", mode="before", json_schema_input_type=str | list[str | float])
    @classmethod
    def _as_words(cls, command: Any) -> Any:
        if isinstance(command, list):
            return [json.dumps(word) if isinstance(word, int | float) else word for word in command]
        return commands.split(command) if isinstance(command, str) else command

    @field_validator("files", mode="before", json_schema_input_type=str | list[str])
    @classmethod
    def _as_list(cls, files: Any) -> Any:
        return [files] if isinstance(files, str) else files

    @field_validator("pattern")
    @classmethod
    def _has_a_group(cls, pattern: str | None) -> str | None:
        try:
            if pattern is not None and not re.compile(pattern).groups:
                raise ValueError(r"needs brackets around the value, as in 'distance is ([\d.]+)'")
        except re.error as error:
            raise ValueError(f"is not a regular expression: {error}") from None
        return pattern

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        for word in self.command:
            for name in commands.PLACEHOLDER.findall(word):
                if name.startswith("args.") and name.removeprefix("args.") not in self.arguments:
                    raise SettingError(name, f"is missing, and the command holds {{{name}}}. Give it a value.")
            unknown = re.fullmatch(r"(?:\S+=)?(\{\w+\})", word)
            if unknown and not commands.PLACEHOLDER.fullmatch(unknown[1]):
                raise SettingError("command", f"{unknown[1]} is not {{steps}}, {{seed}}, {{output}} or {{args.NAME}}")
        if "mode" not in self.model_fields_set and _USUALLY_MAXIMISED.search(self.metric):
            raise SettingError("mode", f"is missing, and more {self.metric} is usually better. Write max, or min.")
        return self

    @property
    def arguments(self) -> dict[str, Any]:
        return self.args.model_extra or {}

    @property
    def objective(self) -> Objective:
        return Objective(self.metric.strip(), self.mode)

    def holds(self, placeholder: str) -> bool:
        words = [*self.command, *self.arguments.values()]
        return any(placeholder in commands.PLACEHOLDER.findall(str(word)) for word in words)

    def words(self, output: str) -> list[str]:
        return commands.build(self.command, self.arguments, self.steps, self.seed, output)

    def build(self, device: str) -> Trainer:
        raise SettingError("command", "only the script can load its own output. Take it from best/.")
