"""Shared by all commands: common arguments, and turning an error into a message and an exit status."""

import argparse
import os
import shlex
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

from tuner.errors import BadInput, RunFailed, Stopped, Unreadable
from tuner.support.files import write_fault
from tuner.support.redact import redact
from tuner.support.streams import survive_closed_output

# How printed commands begin. `gan-tuner` changes it: when installed as a tool, `python -m tuner` does not work.
prefix = "python -m tuner."


def spelt(name: str, *arguments: str) -> str:
    """A command for the user to paste."""
    return f"{prefix}{name} {shlex.join(arguments)}".rstrip()


def parser(name: str, description: str | None) -> argparse.ArgumentParser:
    return argparse.ArgumentParser(prog=spelt(name), description=description)


def add_reading_arguments(arguments: argparse.ArgumentParser) -> None:
    """Add the options of every command that reads a spec."""
    arguments.add_argument(
        "--set", metavar="KEY=VALUE", action="append", default=[], help="override a key, such as config.width=0.5"
    )
    arguments.add_argument(
        "--trust-code",
        action="store_true",
        help="allow the trainer code that an output folder's spec names, even if you have not run it here before",
    )


def add_spec_arguments(arguments: argparse.ArgumentParser, default_output: str) -> None:
    arguments.add_argument("spec", metavar="SPEC", help="a YAML file, or a bundled space such as quickstart")
    arguments.add_argument("--output", metavar="DIR", help=f"the output folder (default: {default_output})")
    add_reading_arguments(arguments)
    arguments.add_argument(
        "--accept-changes", action="store_true", help="continue although your trainer's code has changed"
    )
    arguments.add_argument(
        "--retry-failed", action="store_true", help="give every failed trial another try, even if nothing has changed"
    )


@contextmanager
def naming_a_full_disk(folder: Path) -> Iterator[None]:
    try:
        yield
    except BadInput, RunFailed, Unreadable:
        raise
    except Exception as error:
        nearest = next(path for path in [folder, *folder.parents] if path.is_dir())
        if fault := write_fault(nearest, error):
            raise RunFailed(f"Stopped, since {fault}\nNothing is lost. The same command continues.") from None
        raise


def finish(main: Callable[[], None]) -> NoReturn:
    status, message = 0, ""
    survive_closed_output()
    try:
        main()
    except BadInput as error:
        status, message = 2, str(error)
    except (RunFailed, Unreadable) as error:
        status, message = 1, str(error)
    except Stopped as stop:
        status, message = stop.status, str(stop)
    except KeyboardInterrupt:
        status = 130
    except Exception:
        status, message = 1, traceback.format_exc()
    try:
        sys.stdout.flush()
        if message:
            print(redact(message), file=sys.stderr, flush=True)
    finally:
        os._exit(status)  # a thread that waits on an unreachable server must not hold the process
