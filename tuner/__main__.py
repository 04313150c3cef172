"""`gan-tuner COMMAND`, which runs what `python -m tuner.COMMAND` does."""

import argparse
import sys
from importlib import import_module
from importlib.metadata import version

from tuner.support import command

COMMANDS = ("run", "train", "status", "report", "compare", "sample", "fid", "ui", "job", "node")


def _choose() -> None:
    """Prints the list of commands, or why the arguments name none."""
    parser = argparse.ArgumentParser(prog="gan-tuner", description="Hyperparameter search for GAN training.")
    parser.add_argument("--version", action="version", version=version("gan-tuner"))
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name in COMMANDS:
        commands.add_parser(name, help=str(import_module(f"tuner.{name}").__doc__).partition(". ")[0].rstrip("."))
    parser.parse_args(sys.argv[1:2])
    parser.print_help()


def main() -> None:
    command.prefix = "gan-tuner "
    if len(sys.argv) > 1 and sys.argv[1] in COMMANDS:
        name = sys.argv.pop(1)
        command.finish(import_module(f"tuner.{name}").main)
    command.finish(_choose)


if __name__ == "__main__":
    main()
