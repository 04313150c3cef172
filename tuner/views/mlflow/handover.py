"""Puts the winner on its MLflow run: the checkpoint, the outcome, and a registered model."""

import tempfile
from pathlib import Path

import mlflow
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from trainables import CanExport
from tuner.analysis.result import Winner
from tuner.record.folder import Folder
from tuner.record.model import Snapshot
from tuner.spec.plan import Plan
from tuner.support.files import slug

_CHECKPOINT = "tuner.checkpoint"
_WINNER = " (winner)"  # after the run's name, which every table and chart shows


class ExportFailed(Exception):
    """The trainer failed to export, so trying MLflow again would not help."""


def _save_model(plan: Plan, won: Winner, folder: Folder, to: Path) -> None:
    import torch

    trainer = plan.config(won.run.params).build("cpu")
    trainer.load(folder.best)
    assert isinstance(trainer, CanExport)
    module, example = trainer.export()
    with torch.no_grad():
        signature = mlflow.models.infer_signature(example.numpy(), module(example).numpy())
    mlflow.pytorch.save_model(
        module,
        to,
        signature=signature,
        input_example=example.numpy(),
        serialization_format="pt2",  # a traced graph, which loads without this package and without pickle
        pip_requirements=[f"torch=={torch.__version__.partition('+')[0]}"],
    )


def _register(client: MlflowClient, name: str, run_id: str, path: str, checkpoint: str) -> None:
    try:
        client.create_registered_model(name)
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
    versions = client.search_model_versions(f"run_id = '{run_id}'")
    matching = (item for item in versions if item.name == name and item.tags.get(_CHECKPOINT) == checkpoint)
    version = next(matching, None)
    if version is None:
        source = f"{client.get_run(run_id).info.artifact_uri}/{path}"
        version = client.create_model_version(name, source, run_id, tags={_CHECKPOINT: checkpoint})
    client.set_registered_model_alias(name, "best", version.version)


def hand_over(
    client: MlflowClient, run_id: str, name: str, plan: Plan, snapshot: Snapshot, won: Winner, folder: Folder
) -> None:
    checkpoint, run = won.evaluation.checkpoint, client.get_run(run_id)
    if snapshot.spec.is_script and not won.run.output:  # it may still resume, and write to the same folder
        checkpoint += f"-{won.run.step}"
    for other in client.search_runs([run.info.experiment_id], "tags.best = 'true'"):
        if other.info.run_id != run_id:
            client.update_run(other.info.run_id, name=(other.info.run_name or "").removesuffix(_WINNER))
            client.delete_tag(other.info.run_id, "best")
    client.set_tag(run_id, "best", "true")
    client.update_run(run_id, name=(run.info.run_name or "").removesuffix(_WINNER) + _WINNER)
    for file in (folder.result, folder.trials, folder.report, folder.best_spec, folder.spec):
        client.log_artifact(run_id, str(file))
    # Named after the checkpoint: a later confirmation may give the same trial another, and versions must not change.
    path, score = f"best/{checkpoint}", snapshot.scores.get(won.test_key)
    if run.data.tags.get(_CHECKPOINT) != checkpoint:
        client.log_artifacts(run_id, str(folder.best), f"{path}/checkpoint")
        if score and score.can_export:
            with tempfile.TemporaryDirectory() as scratch:
                try:
                    _save_model(plan, won, folder, Path(scratch, "model"))
                except Exception as error:
                    raise ExportFailed from error
                client.log_artifacts(run_id, scratch, path)
        client.set_tag(run_id, _CHECKPOINT, checkpoint)
    if score and score.can_export:
        model_name = slug(name) if "/" in name or ":" in name else name
        _register(client, model_name, run_id, f"{path}/model", checkpoint)
