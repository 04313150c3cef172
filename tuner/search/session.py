"""Opens a search's record and closes it again: the part that `tuner.run` and `tuner.train` share."""

import os
import platform
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from importlib import metadata
from pathlib import Path
from uuid import uuid4

from tuner import logs
from tuner.errors import BadInput, RunFailed, describe
from tuner.files import to_json, write_text
from tuner.record.changes import gained_settings, refuse_changes, refuse_other_objective
from tuner.record.folder import Command, Folder, storage_uri
from tuner.record.kept import keep_recorded
from tuner.record.ledger import Ledger
from tuner.record.model import Header, Snapshot
from tuner.record.store import open_store, store_location
from tuner.redact import redact
from tuner.search.dispatch import failure
from tuner.search.jobs import Prepared
from tuner.spec.fields import absolute
from tuner.spec.plan import Plan

_LIBRARIES = ("gan-tuner", "torch", "torchvision", "torch-fidelity", "timm", "numpy", "ray", "optuna", "mlflow")


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for library in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[library] = metadata.version(library)
    return versions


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


class Session:
    """Making one refuses what can be refused early, and creates nothing. `begin` then makes the output folder.

    `plan` is the one to run: it holds what the record keeps, which `notes` name, and after `begin` what `auto` means.
    """

    def __init__(self, plan: Plan, command: Command, folder: Folder, stack: ExitStack) -> None:
        self.plan, self._command, self._folder, self._stack = plan, command, folder, stack
        self.notes: list[str] = []
        self._locked = False
        folder.check_usable(command, plan.spec.name)
        self.checkpoints = _checkpoints(command)
        if folder.owner():
            self._lock()
        self.check_hold: Callable[[], None] = lambda: None
        if uri := storage_uri(command):
            from tuner.record.database import exclusive

            self.check_hold = stack.enter_context(exclusive(uri, plan.spec.name))
        self._ledger = folder.ledger(command, plan.spec.name)
        self._stored = self._ledger.read()
        self._earlier = self._continued(self._stored)

    def _lock(self) -> None:
        self._stack.enter_context(self._folder.locked())
        self._locked = True

    def _continued(self, stored: Snapshot | None) -> Snapshot | None:
        """A record in which nothing was ever evaluated binds no one: a mended spec or trainer starts it again."""
        owner = self._folder.owner()
        if owner and (stored.header.id != owner.id if stored else self._folder.best.exists()):
            where = owner.storage or "study.db"
            raise BadInput(f"--output: the record of {self._folder.path} ({where}) is missing. Choose another folder.")
        if stored is None:
            return None
        evaluated = any(trial.evaluations for trial in stored.trials)
        if evaluated:
            self.plan, self.notes = keep_recorded(stored, self.plan)
        try:
            refuse_changes(stored, self.plan if evaluated else replace(self.plan, auto=stored.header.auto))
            if stored.header.checkpoints != self.checkpoints:
                where = stored.header.checkpoints or "its output folder"
                raise BadInput(f"TUNER_CHECKPOINTS: this search keeps its checkpoints in {where}")
            if evaluated and not owner and not self.checkpoints:
                raise BadInput(
                    f"name: the search {stored.spec.name!r} exists already, with its checkpoints in another output "
                    "folder. Give that folder as --output, or choose another name."
                )
        except BadInput:
            if evaluated:
                raise
            return None
        return stored if evaluated or all(trial.state != "failed" for trial in stored.trials) else None

    def begin(self, prepared: Prepared | BadInput) -> tuple[Ledger, str]:
        """The open record, and where its store lies."""
        plan, folder, earlier = self.plan, self._folder, self._earlier
        if isinstance(prepared, BadInput):
            raise prepared.within(plan.source)
        objective = prepared.objective
        if earlier and any(trial.evaluations for trial in earlier.trials):
            refuse_other_objective(earlier, objective, plan.source)
        elif earlier and (earlier.objective != objective or earlier.header.auto != prepared.auto):
            earlier = None
        self.plan = plan = replace(plan, auto=prepared.auto | (earlier.header.auto if earlier else {}))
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
        )
        folder.claim(self._command, plan.spec.name, header.id)
        logs.keep_in(folder.log)
        self._ledger.begin(header, earlier)
        self._ledger.add_settings(gained_settings(self._ledger.snapshot, plan))
        write_text(folder.spec, to_json(header.spec.to_data()))
        return self._ledger, store_location(header, folder.path)


def require_result(snapshot: Snapshot) -> None:
    if not snapshot.ranking():
        raise RunFailed(f"No trial gave a result.\n{failure(snapshot.trials[0])}")
