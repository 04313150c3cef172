"""Run a search as a Ray job, which keeps running when this machine is off. Submitting it again continues it."""

import argparse
import os

from tuner.engine.ray import submission
from tuner.spec.load import load_request
from tuner.spec.plan import Request
from tuner.support import command
from tuner.support.files import slug


def _submit(arguments: argparse.Namespace) -> None:
    plan = load_request(Request(arguments.spec, tuple(arguments.set), trust_code=arguments.trust_code))
    name = plan.spec.name
    output = arguments.output or f"~/runs/{slug(name)}"
    flags = {"--accept-changes": arguments.accept_changes, "--retry-failed": arguments.retry_failed}
    submission.submit(plan, arguments.address, output, [flag for flag, given in flags.items() if given])
    print(f"Submitted {name}; its output folder is {output} on the head.")
    for verb in ("follow", "stop"):
        print(f"To {verb} it:", command.spelt("job", verb, name, "--address", arguments.address))


def _follow(arguments: argparse.Namespace) -> None:
    submission.follow(arguments.name, arguments.address)


def _stop(arguments: argparse.Namespace) -> None:
    submission.stop(arguments.name, arguments.address)


def main() -> None:
    parser = command.parser("job", __doc__)
    verbs = parser.add_subparsers(required=True)
    for name, action, text in (
        ("submit", _submit, "start a search, or continue one"),
        ("follow", _follow, "print a search's progress; Ctrl-C leaves it running"),
        ("stop", _stop, "stop a search"),
    ):
        verb = verbs.add_parser(name, help=text)
        verb.set_defaults(action=action)
        if action is _submit:
            command.add_spec_arguments(verb, "~/runs/<name> on the head")
        else:
            verb.add_argument("name", metavar="NAME", help="the search's name")
        verb.add_argument(
            "--address",
            metavar="URL",
            default=os.environ.get("RAY_API_SERVER_ADDRESS", "http://127.0.0.1:8265"),
            help="the Ray dashboard (default: $RAY_API_SERVER_ADDRESS, or http://127.0.0.1:8265)",
        )
    arguments = parser.parse_args()
    arguments.action(arguments)


if __name__ == "__main__":
    command.finish(main)
