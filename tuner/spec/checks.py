"""Checks a spec's `config`, `search`, `include` and `confirm.also` against the trainer's settings."""

from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import Any

from pydantic import TypeAdapter, ValidationError

from trainables import Measurement, Operational
from trainables.protocol import members
from tuner.errors import describe
from tuner.spec.fields import can_rescore, flatten, is_marked, nested_model
from tuner.spec.messages import explain, unknown_key_hint
from tuner.spec.model import Params
from tuner.spec.plan import Plan
from tuner.spec.script import ARGUMENT
from tuner.spec.space import Condition, Dimension, Entry, Range, Values, contains, count_points

MAX_GRID = 10_000
_SECRET = (
    "holds a secret, which would be recorded with each trial. Set it under config. If it is no secret, declare its "
    "choices as a Literal, or give it a name that does not end in key, token, secret or password."
)


class Checker:
    """Collects every problem. `run` returns the plan with the values as the trainer reads them, minus invalid ones."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.problems: list[str] = []

    def run(self) -> Plan:
        if self._check_config():
            spec = self.plan.spec
            search = {key: self._entry(key) for key in spec.search} if self._has_no_cycle() else {}
            self._update(search={key: entry for key, entry in search.items() if entry})
            if not self.problems:
                self._check_conditions_can_hold()
            self._update(include=[self.point(f"include.{n}", point) for n, point in enumerate(spec.include)])
            self._check_also()
            if spec.is_grid and not self.problems:
                self._count_grid()
        else:
            self._known("search", self.plan.spec.search)
        return self.plan

    def _update(self, **changes: Any) -> None:
        self.plan = replace(self.plan, spec=self.plan.spec.model_copy(update=changes))

    def _known(self, place: str, values: Params) -> Params:
        known = {}
        for key, value in values.items():
            if key in self.plan.fields:
                known[key] = value
            else:
                cause = f"the {self.plan.spec.trainer} trainer has no such setting."
                self.problems.append(f"{place}.{key}: {cause}{self._hint(key)}")
        return known

    def _hint(self, key: str) -> str:
        if key == "command":
            return " To tune a script, add trainer: script."
        hint = unknown_key_hint(key, self.plan.fields)
        lacks_prefix = self.plan.spec.is_script and not key.startswith(ARGUMENT)
        if lacks_prefix and (not hint or ARGUMENT + key in self.plan.fields):
            return f" The script's own argument is {ARGUMENT}{key}."
        return hint

    def _failures(self, params: Params) -> dict[str, str]:
        try:
            self.plan.settings(params)
        except ValidationError as failure:
            return explain(failure, self.plan.fields)
        except Exception as error:  # from a validator of the user's own
            return {"": describe(error)}
        return {}

    def _check_config(self) -> bool:
        """Returns whether the valid settings give a baseline, which the other checks need."""
        config = self._known("config", flatten(self.plan.spec.config, self.plan.fields))
        for key in ("steps", "seed"):
            if key in config:
                self.problems.append(f"config.{key}: the search fills this in. Move it to the top level of the spec.")
                del config[key]
        self._update(config=config)
        if not self.plan.request.for_sampling:
            self._refuse_masked()
        failures = self._failures({})
        for key, cause in failures.items():
            place = key if key in ("steps", "seed") else f"config.{key}".rstrip(".")
            self.problems.append(f"{place}: {cause}")
        self._update(config={key: value for key, value in config.items() if key not in failures})
        return not self._failures({})

    def _refuse_masked(self) -> None:
        for key in self.plan.masked_keys():
            self.problems.append(
                f"config.{key}: is masked, since secrets are not stored. Put the real value into a variable, and "
                f"add --set 'config.{key}=${{env:NAME}}'."
            )

    def _may_vary(self, place: str, key: str, value: Any) -> bool:
        cause = None
        if key == "steps" or is_marked(self.plan.fields, key, Measurement):
            cause = "changes how the objective is measured, so trials could not be compared. Give it one fixed value."
        elif is_marked(self.plan.fields, key, Operational):
            cause = "does not change a result, so there is nothing to search. Set it under config."
        elif key == "seed" and not self.plan.spec.is_grid:
            cause = "only a grid can list seeds: a search over them would pick luck. Use confirm instead."
        elif nested_model(self.plan.fields[key]):
            cause = f"is a group of settings. Name one of them with a dotted key: {key}.<setting>"
        elif self.plan.holds_secret(key, value):
            cause = _SECRET
        if cause:
            self.problems.append(f"{place}: {cause}")
        return cause is None

    def _read(self, place: str, params: Params) -> Params | None:
        """The values after the trainer's validation, or None if it refuses them."""
        if failures := self._failures(params):
            for key, cause in failures.items():
                if list(params) == [key] and place.endswith(key):
                    self.problems.append(f"{place}: {cause}")
                else:
                    self.problems.append(f"{place}: with {params}, {key or 'the settings fail'}: {cause}")
            return None
        dumped = self.plan.dump(params)
        return {key: dumped.get(key, value) for key, value in params.items()}

    def _has_no_cycle(self) -> bool:
        try:
            TopologicalSorter(self.plan.spec.conditions).prepare()
        except CycleError as error:
            cycle = error.args[1]
            self.problems.append(f"search.{cycle[0]}.when: depends on itself: {' → '.join(cycle)}")
            return False
        return True

    def _entry(self, key: str) -> Entry | None:
        place, spec = f"search.{key}", self.plan.spec
        dimension = spec.space[key]
        if not self._known("search", {key: dimension}) or not self._may_vary(place, key, dimension):
            return None
        before = len(self.problems)
        when = self._condition(key)
        if len(self.problems) > before:
            return None
        if isinstance(dimension, Range):
            return self._range(key, dimension, when)
        values = self._read_each(place, key, dimension)
        if twice := [value for index, value in enumerate(values) if value in values[:index]]:
            self.problems.append(f"{place}: lists {twice[0]!r} twice. Decimals need a point, not a comma.")
        return Values(values=values, when=when) if when and values else values

    def _read_each(self, place: str, key: str, values: list[Any]) -> list[Any]:
        """The values of one setting that the trainer accepts, after its validation."""
        points = [self._read(place, self._meeting(key) | {key: value}) for value in values]
        return [point[key] for point in points if point]

    def _meeting(self, key: str) -> Params:
        """Values under which a setting's condition holds. The trainer may accept its values only then."""
        params: Params = {}
        for other, allowed in self.plan.spec.conditions.get(key, {}).items():
            params |= self._meeting(other) | {other: allowed[0]}
        return params

    def _condition(self, key: str) -> Condition:
        """A setting's `when`, with the values as the trainer reads them."""
        place, when = f"search.{key}.when", {}
        for other, allowed in self._known(place, self.plan.spec.conditions.get(key, {})).items():
            if self.plan.holds_secret(other, allowed):
                self.problems.append(f"{place}.{other}: {_SECRET}")
                continue
            when[other] = self._read_each(f"{place}.{other}", other, allowed)
        return when

    def _range(self, key: str, dimension: Range, when: Condition) -> Range | None:
        place, kinds = f"search.{key}", members(self.plan.fields[key].annotation)
        low, high, step = dimension.low, dimension.high, dimension.step
        if self.plan.spec.is_grid and not step:
            self.problems.append(f"{place}: a grid takes lists only, such as [{low}, {high}], or a range with a step")
        elif int not in kinds and float not in kinds:
            self.problems.append(f"{place}: is not a number, so give a list of choices")
        elif step and step % 1 and float not in kinds:
            self.problems.append(f"{place}.step: must be a whole number, not {step}")
        elif len(self._read_each(place, key, [low, high])) == 2:
            number = TypeAdapter(float if float in kinds else int).validate_python
            read = Range(low=number(low), high=number(high), log=dimension.log, step=step and number(step), when=when)
            return read.model_copy(update={"high": read.at(int(read.size) - 1)}) if step else read
        return None

    def _check_conditions_can_hold(self) -> None:
        """Without this check, a mistyped value in `when` would silently leave a setting out of the search."""
        spec = self.plan.spec
        given = [self.plan.dump({}), *spec.include]
        for key, condition in spec.conditions.items():
            for other, allowed in condition.items():
                searched: Dimension = spec.space.get(other, [])
                fixed = [point[other] for point in given if other in point]
                if count_points({other: searched}) == float("inf"):
                    cause = "is a continuous range, so it would never have these values. Give it a list, or a step."
                elif not any(contains(searched, value) or value in fixed for value in allowed):
                    cause = (
                        f"is never {' or '.join(map(repr, allowed))} in this search, so {key} would not be searched."
                    )
                else:
                    continue
                self.problems.append(f"search.{key}.when.{other}: {cause}")

    def point(self, place: str, point: Params) -> Params:
        """Checks the values of one trial."""
        known = self._known(place, flatten(point, self.plan.fields))
        allowed = {key: value for key, value in known.items() if self._may_vary(f"{place}.{key}", key, value)}
        return self._read(place, allowed) or {}

    def _check_also(self) -> None:
        if confirm := self.plan.spec.confirm:
            also = self._known("confirm.also", flatten(confirm.also, self.plan.fields))
            safe = [key for key in self.plan.fields if can_rescore(self.plan.fields, key)]
            for key in sorted(also.keys() - safe):
                cause = "is not a setting of the measurement."
                if is_marked(self.plan.fields, key, Measurement):
                    cause = "would score a run on other data, or on data that it was trained on."
                self.problems.append(f"confirm.also.{key}: {cause} Safe to score again: {', '.join(safe) or 'none'}.")
            also = {key: value for key, value in also.items() if key in safe}
            self.problems += [
                f"confirm.also.{key}: {_SECRET}" for key in also if self.plan.holds_secret(key, also[key])
            ]
            self._update(confirm=confirm.model_copy(update={"also": self._read("confirm.also", also) or {}}))

    def _count_grid(self) -> None:
        size = count_points(self.plan.spec.space)
        if size > MAX_GRID:
            self.problems.append(f"search: the grid has {size:,} points, above the limit of {MAX_GRID:,}")
            return
        try:
            self._update(trials=len(self.plan.fixed_points))
        except ValidationError as failure:
            for key, cause in explain(failure, self.plan.fields).items():
                self.problems.append(f"search: the trainer refuses a point of the grid: {key} {cause}")
