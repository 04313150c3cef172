"""Run a hyperparameter search. The same command continues one that is unfinished."""

import argparse
import json
import os
from pathlib import Path

from tuner.spec.load import load_request
from tuner.spec.plan import Request
from tuner.support import command
from tuner.support.files import to_json
from tuner.support.privacy import restore_home


def main() -> None:
    parser = command.parser("run", __doc__)
    command.add_spec_arguments(parser, "runs/<name>")
    parser.add_argument("--check", action="store_true", help="print the resolved spec as JSON, and start nothing")
    parser.add_argument(
        "--estimate", action="store_true", help="time a few steps on this machine, and print hours, memory and disk"
    )
    parser.add_argument(
        "--address",
        metavar="HOST:PORT",
        default=os.environ.get("RAY_ADDRESS") or None,
        help="join this Ray cluster (default: $RAY_ADDRESS, or else start a private local Ray)",
    )
    parser.add_argument(
        "--no-dashboard", action="store_true", help="skip Ray's dashboard, which saves start-up time and memory"
    )
    # tuner.job sends a copy of the spec, with its bundled space, its variables and its original folder.
    parser.add_argument("--based-on", help=argparse.SUPPRESS)
    parser.add_argument("--variables", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--paths-from", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    restore_home()
    request = Request(
        arguments.spec,
        tuple(arguments.set),
        based_on=arguments.based_on,
        paths_from=arguments.paths_from,
        trust_code=arguments.trust_code,
        variables=json.loads(arguments.variables.read_bytes()) if arguments.variables else {},
    )
    if arguments.check:
        print(to_json(load_request(request).resolved().to_data()), end="")
        return
    if arguments.estimate:
        from tuner.engine.estimate import estimate

        estimate(load_request(request))
        return
    from tuner.engine.upgrades import plan_and_folder

    plan, folder = plan_and_folder(request, "run", arguments.output)
    from tuner.engine.driver import run_on_ray
    from tuner.engine.session import Options

    options = Options(arguments.accept_changes, arguments.retry_failed)
    with command.naming_a_full_disk(folder.path):
        run_on_ray(plan, folder, options, arguments.address, not arguments.no_dashboard)


if __name__ == "__main__":
    command.finish(main)
