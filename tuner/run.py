"""Run a hyperparameter search. The same command continues one that is unfinished."""

import os

from tuner import command
from tuner.files import to_json
from tuner.privacy import restore_home
from tuner.spec.load import load


def main() -> None:
    parser = command.parser("run", __doc__)
    command.add_spec_arguments(parser, "runs/<name>")
    parser.add_argument("--check", action="store_true", help="print the resolved spec as JSON, and start nothing")
    parser.add_argument(
        "--address",
        metavar="HOST:PORT",
        default=os.environ.get("RAY_ADDRESS") or None,
        help="join this Ray cluster (default: $RAY_ADDRESS, or else start a private local Ray)",
    )
    parser.add_argument("--no-dashboard", action="store_true", help="start the local Ray sooner and in less memory")
    arguments = parser.parse_args()
    restore_home()
    plan = load(arguments.spec, arguments.set)
    if arguments.check:
        print(to_json(plan.resolved().to_data()), end="")
        return
    from tuner.record.folder import Folder
    from tuner.search.driver import search

    folder = Folder.for_spec(plan.spec.name, "run", arguments.output)
    with command.naming_a_full_disk(folder.path):
        search(plan, folder, arguments.address, not arguments.no_dashboard)


if __name__ == "__main__":
    command.finish(main)
