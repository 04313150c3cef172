"""Run one node of a Ray cluster until it is stopped. It requires Ray's token, and sends no telemetry."""

import os
import subprocess
import sys

from tuner.engine.ray.supervisor import contained
from tuner.errors import BadInput, RunFailed
from tuner.support import command, privacy
from tuner.support.limits import usable_cpus
from tuner.support.signals import Signals

_RAY_ON_LOOPBACK = "from tuner.engine.ray.internals import start_on_loopback; start_on_loopback()"


def main() -> None:
    parser = command.parser("node", __doc__)
    parser.epilog = "Other options, such as --num-cpus or --port, go to `ray start`."
    parser.allow_abbrev = False
    role = parser.add_mutually_exclusive_group(required=True)
    role.add_argument("--head", action="store_true", help="start the cluster's head node")
    role.add_argument("--address", metavar="HOST:PORT", help="join the head node at this address")
    parser.add_argument("--loopback", action="store_true", help="listen on 127.0.0.1 only: a cluster on one machine")
    arguments, ray_options = parser.parse_known_args()
    privacy.keep_local()
    if arguments.loopback:
        privacy.bind_ray_to_loopback()
    if not arguments.head and not privacy.has_ray_token():
        raise BadInput(
            "RAY_AUTH_TOKEN: a node that joins needs the head's token, in this variable or ~/.ray/auth_token"
        )
    print(f"Ray's token is in {privacy.require_ray_token()}", flush=True)
    os.environ.setdefault("RAY_JOB_STOP_WAIT_TIME_S", "30")  # a stopped search writes its result first
    Signals()
    with contained() as scratch:
        role_options = ["--head"] if arguments.head else [f"--address={arguments.address}"]
        ray = ["-c", _RAY_ON_LOOPBACK] if arguments.loopback else ["-m", "ray.scripts.scripts"]
        ray_start = [sys.executable, *ray, "start", "--block", "--disable-usage-stats"]
        defaults = [f"--temp-dir={scratch}", f"--num-cpus={usable_cpus()}"]  # Ray takes the last of each option
        status = subprocess.call([*ray_start, *role_options, *defaults, *ray_options])
    raise RunFailed(f"The node has ended, with status {status}.")


if __name__ == "__main__":
    command.finish(main)
