"""Opens a search's record and closes it again: the part that `tuner.run` and `tuner.train` share."""

import hashlib
import os
import platform
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from importlib import metadata
from pathlib import Path
from uuid import uuid4

from tuner.engine.lessons import read_lessons
from tuner.engine.messages import Prepared
from tuner.engine.start_weights import keep_copies
from tuner.engine.upgrades import keep_recorded, with_image_size
from tuner.errors import BadInput, describe
from tuner.policy.changes import code_changes, gained_settings, hidden_settings, refuse_changes, refuse_other_objective
from tuner.record.folder import Command, Folder, storage_uri
from tuner.record.model import CodeChange, Counts, Header, Snapshot
from tuner.record.store import open_store
from tuner.spec import trust
from tuner.spec.code import Code, read_code
from tuner.spec.fields import absolute
from tuner.spec.masked_words import word_fingerprints
from tuner.spec.model import Params
from tuner.spec.plan import Plan, identity
from tuner.spec.script_files import read_script
from tuner.spec.trainers import BUILT_IN, import_root, split_name
from tuner.support import logs
from tuner.support.files import exists, to_json, write_text
from tuner.support.redact import redact

_LIBRARIES = ("gan-tuner", "torch", "torchvision", "torch-fidelity", "timm", "numpy", "ray", "optuna", "mlflow")


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for library in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[library] = metadata.version(library)
    return versions


def _conditions(header: Header) -> str:
    """A digest of what a user could change to fix a failure. Within `config`, only operational settings can."""
    spec = header.spec.model_dump(mode="json", include={"config", "resources", "stall_seconds"})
    return hashlib.sha256(identity([header.code, header.versions, spec]).encode()).hexdigest()[:16]


def _refuse_changed_words(earlier: Snapshot, plan: Plan) -> None:
    """These values are recorded as stars, so `refuse_changes` cannot see that they have changed."""
    recorded = earlier.header.word_fingerprints
    problems = [
        f"config.{place}: has changed, so old and new results could not be compared. Restore it, or start a new search "
        "with another name or --output. If it is a secret, read it from a variable such as ${env:MY_SECRET}."
        for place, fingerprint in word_fingerprints(plan).items()
        if place in recorded and recorded[place] != fingerprint
    ]
    if problems:
        raise BadInput(*problems).within(plan.source)


def _checkpoints(command: Command) -> str | None:
    location = os.environ.get("TUNER_CHECKPOINTS") if command == "run" else None
    if not location:
        return None
    if "://" in location and (not location.startswith("s3://") or redact(location) != location):
        raise BadInput("TUNER_CHECKPOINTS: must be s3://bucket/prefix, without credentials, or a folder")
    location = location.rstrip("/") if "://" in location else absolute(location, Path.cwd())
    try:
        open_store(location).checkpoints()
    except Exception as error:
        raise BadInput(f"TUNER_CHECKPOINTS: cannot read {location}: {describe(error)}") from None
    return location


def read_and_trust(plan: Plan) -> Code:
    trainer = plan.spec.trainer
    if plan.script:
        folder = Path(str(plan.spec.trainer_path))
        code = read_script(plan.script, folder)
        if not plan.came_with_a_folder:
            trust.remember_script(plan.script, folder, code.digests)
        return code
    if trainer in BUILT_IN:
        return Code()
    module, _ = split_name(trainer)
    root = import_root(module)
    code = read_code(module, root)
    if not plan.came_with_a_folder:
        trust.remember_own(trainer, root, code.digests)
    return code


@dataclass(frozen=True)
class Options:
    """How to treat what an earlier command has recorded."""

    accept_changes: bool = False
    retry_failed: bool = False


class Session:
    """Creating a session runs the early checks, and writes nothing. `begin` then creates the output folder.

    `plan` is the plan to run. It includes the old values that the record keeps, which `notes` list for the user, and
    after `begin` the values of `auto`.
    """

    def __init__(self, plan: Plan, command: Command, folder: Folder, stack: ExitStack, options: Options) -> None:
        self.plan, self.folder, self.options = plan, folder, options
        self.command, self._stack = command, stack
        self.began = time.monotonic()  # starting Ray and preparing the data count towards `max_hours`
        self.code = read_and_trust(plan)
        self._code_changes: tuple[CodeChange, ...] = ()
        self.notes: list[str] = []
        self.conditions = ""
        self.speed_settings: dict[str, Params] = {}  # by the kinds of node that have passed the preflight
        self._locked = False
        folder.check_usable(command, plan.spec.name)
        self.checkpoints = _checkpoints(command)
        if folder.owner():
            self._lock()
        self.check_hold: Callable[[], None] = lambda: None
        if uri := storage_uri(command):
            from tuner.record.database import exclusive

            self.check_hold = stack.enter_context(exclusive(uri, plan.spec.name))
        self.record = folder.record(command, plan.spec.name)
        self._stored = self.record.read()
        self._earlier = self._continued(self._stored)
        if plan.script and not plan.script.holds("output"):
            self.notes.append("The command has no {output}, so all trials save to the same place, and best/ is empty.")
        self._lessons = read_lessons(self.plan, folder, self._earlier)

    def _lock(self) -> None:
        self._stack.enter_context(self.folder.locked())
        self._locked = True

    def _continued(self, stored: Snapshot | None) -> Snapshot | None:
        """The stored search to continue, or None to start a new one. Raises `BadInput` if neither is possible."""
        self._require_record(stored)
        if stored is None:
            return None
        if not stored.has_evaluations:
            return stored if self._can_keep_unevaluated(stored) else None
        stored = with_image_size(stored)
        plan, self.notes = keep_recorded(stored, self.plan)
        self.plan = replace(plan, start_copies=self.folder.start_weights)
        self._refuse_changes(stored, self.plan)
        if not self.folder.owner() and not self.checkpoints:
            raise BadInput(
                f"name: the search {stored.spec.name!r} exists already, with its checkpoints in another output "
                "folder. Give that folder as --output, or choose another name."
            )
        self._code_changes = code_changes(stored, self.code.digests, self.options.accept_changes)
        return stored

    def _require_record(self, stored: Snapshot | None) -> None:
        """Refuse a folder whose record is lost, because a new search would overwrite its results."""
        owner = self.folder.owner()
        if owner is None:
            return
        is_lost = stored.header.id != owner.id if stored else exists(self.folder.best)
        if is_lost:
            where = owner.storage or "study.db"
            raise BadInput(f"--output: the record of {self.folder.path} ({where}) is missing. Choose another folder.")

    def _refuse_changes(self, stored: Snapshot, plan: Plan) -> None:
        refuse_changes(stored, plan)
        _refuse_changed_words(stored, plan)
        if stored.header.checkpoints != self.checkpoints:
            where = stored.header.checkpoints or "its output folder"
            raise BadInput(f"TUNER_CHECKPOINTS: this search keeps its checkpoints in {where}")

    def _can_keep_unevaluated(self, stored: Snapshot) -> bool:
        """A search without any evaluation has nothing to lose. So after a change or a failure, it starts again."""
        try:
            self._refuse_changes(stored, replace(self.plan, auto=stored.header.auto))
        except BadInput:
            return False
        has_failures = any(trial.state == "failed" for trial in stored.trials)
        lacks_baseline = bool(stored.trials) and stored.baseline.from_optuna
        return not has_failures and not lacks_baseline

    def _reuses_baseline(self, earlier: Snapshot) -> bool:
        """Whether the baseline's run in the search can count as one of its confirmation runs."""
        if earlier.runs:  # the confirmation has begun
            return earlier.header.reuses_baseline
        if self._code_changes:  # the new runs would be compared with one of the old code
            return False
        if not earlier.trials or not earlier.baseline.has_result:
            return True
        store = self.folder.store(earlier.header)
        return earlier.peak(earlier.baseline).checkpoint in store.checkpoints()

    def begin(self, prepared: Prepared) -> None:
        """Opens `record` for writing."""
        plan, folder, earlier = self.plan, self.folder, self._earlier
        objective = prepared.objective
        if earlier and earlier.has_evaluations:
            refuse_other_objective(earlier, objective, plan.source)
        elif earlier and (earlier.objective != objective or earlier.header.auto != prepared.auto):
            earlier = None
        auto = prepared.auto | (earlier.header.auto if earlier else {})
        self.plan = plan = replace(plan, auto=auto, start_copies=folder.start_weights)
        if not self._locked:
            self._lock()
            if folder.owner():
                raise BadInput(f"{folder.path}: another run has just used this folder. Run the command again.")
        known = self._stored.header if self._stored else folder.owner()
        header = Header(
            id=known.id if known else uuid4().hex[:8],
            spec=plan.resolved(),
            objective=objective,
            checkpoints=self.checkpoints,
            versions=_versions(),
            origin=plan.origin,
            auto=dict(plan.auto),
            plotted_together=plan.config_class.plotted_together,
            starts_from=plan.config_class.starts_from,
            hard_edges=plan.hard_edges(),
            code=self.code.digests,
            fingerprints={key: plan.fingerprint(key) for key in plan.from_variables if plan.must_stay(key)},
            word_fingerprints=word_fingerprints(plan),
            code_changes=self._code_changes,
            first_release=earlier.made_by_first_release if earlier else Counts(),
            reuses_baseline=earlier is None or self._reuses_baseline(earlier),
            lessons=self._lessons,
        )
        folder.claim(self.command, plan.spec.name, header.id)
        logs.keep_in(folder.log)
        self.record.begin(header, earlier)
        self.record.add_settings(gained_settings(self.record.snapshot, plan))
        self.record.add_settings(hidden_settings(self.record.snapshot, plan))
        keep_copies(plan, self.record.snapshot)
        write_text(folder.spec, to_json(header.spec.to_data()))
        self.conditions = _conditions(header)
