"""Hyperparameter search for GAN training. The commands are this package's modules; `run_search` is the function."""

from tuner.analysis.result import Result
from tuner.api import run_search
from tuner.errors import BadInput, RunFailed

__all__ = ["BadInput", "Result", "RunFailed", "run_search"]
