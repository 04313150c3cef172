"""The ways in which a command ends early, each with its exit status."""

import signal


class BadInput(Exception):
    """The user asked for something that cannot work. Each problem names its place and cause. Exit status 2."""

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        return "\n".join(self.problems)

    def within(self, source: str) -> BadInput:
        return BadInput(*(f"{source}: {problem}" for problem in self.problems))


class RunFailed(Exception):
    """The run cannot continue, or gave no result. Exit status 1."""


class Unreadable(OSError):
    """A path may exist but cannot be read, for example on a network drive that does not answer. Exit status 1."""

    def __str__(self) -> str:
        return f"{self.filename}: cannot be read: {self.strerror}. Check its permissions and its drive."


class Stopped(BaseException):
    """A signal ended the run. Not an `Exception`, so that no library takes it for a trial's failure."""

    def __init__(self, number: int) -> None:
        super().__init__(f"Stopped by {signal.Signals(number).name}. The same command continues from here.")
        self.status = 128 + number


def describe(error: BaseException) -> str:
    """An exception as one line."""
    text = " ".join(str(error).split())
    return f"{type(error).__name__}: {text}" if text else type(error).__name__
