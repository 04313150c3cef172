"""Every private name of Ray that we depend on. Check them before allowing a new release of Ray."""

import logging
import math
import os
from typing import Any

import ray
from ray._common.utils import get_system_memory
from ray._private.resource_and_label_spec import ResourceAndLabelSpec
from ray._private.utils import get_used_memory
from ray.exceptions import RayActorError, RayTaskError

from tuner.support.limits import share_of_memory_limit, usable_cpus


def local_resources() -> dict[str, float]:
    """This machine's resources, as a local Ray would count them."""
    return dict(ResourceAndLabelSpec(num_cpus=usable_cpus()).resolve(is_head=True).to_resource_dict())


def autoscaled_nodes() -> dict[str, tuple[dict[str, float], float]]:
    """For each kind of node that an autoscaler can add, by its name: its resources, and how many there may be."""
    config = ray._private.state.state.get_cluster_config()
    return {
        group.name: (dict(group.resources), math.inf if group.max_count < 0 else group.max_count)
        for group in (config.node_group_configs if config else ())
        if group.max_count != 0
    }


def memory_share() -> float:
    """How much of this machine's, container's or job's memory is in use."""
    return max(float(get_used_memory() / get_system_memory()), share_of_memory_limit())


def memory_is_short() -> bool:
    """Whether Ray's memory monitor is about to act. It would end every slot, as it cannot see which worker is large."""
    return memory_share() > float(os.environ.get("RAY_memory_usage_threshold", 0.95)) - 0.03  # noqa: SIM112


def core_service_died() -> bool:
    """Whether the Ray that this process started has lost its raylet or its GCS."""
    node: Any = ray._private.worker._global_node
    return any(kind in ("raylet", "gcs_server") for kind, _ in node.dead_processes())


def log_crash_reports() -> None:
    """Ray prints a paragraph for each lost worker, whatever its logging is set to."""

    def log(data: dict[str, Any], ignore_prefix: bool) -> None:
        logging.getLogger("ray").warning("\n".join(data["lines"]))

    ray._private.worker.print_to_stdstream = log


def actor_of(trial: Any) -> Any:
    return trial.temporary_state.ray_actor


def name_tasks(trial: Any, name: str) -> None:
    """A reused actor cannot be renamed. Its tasks can, and they give the process its title too."""
    actor = actor_of(trial)
    vars(actor).pop("train", None)
    actor.train = actor.train.options(name=name)


def treat_any_loss_as_an_actors_death() -> None:
    """Tune ends the whole search on any other error, such as that of an actor ended by Ray's memory monitor."""
    from ray.air.execution._internal.actor_manager import RayActorManager

    original = RayActorManager._actor_task_failed

    def failed(manager: RayActorManager, tracked_actor_task: Any, exception: Exception) -> None:
        if not isinstance(exception, RayActorError | RayTaskError):
            exception = RayActorError(error_msg=f"{type(exception).__name__}: {exception}")
        original(manager, tracked_actor_task, exception)

    RayActorManager._actor_task_failed = failed  # type: ignore[method-assign, assignment]


def start_on_loopback() -> None:
    """Runs `ray start`. Ray's one switch for loopback also makes that command refuse to join a head.

    So the switch stays on for the node's services, and is lifted for the command alone.
    """
    from ray._private import ray_constants, services
    from ray.scripts.scripts import main

    ray_constants.ENABLE_RAY_CLUSTER = True
    services.get_node_ip_address = lambda address=None: "127.0.0.1"
    main()
