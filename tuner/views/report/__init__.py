"""`report.html`: one self-contained page."""

from tuner.views.report.page import render

__all__ = ["render"]
