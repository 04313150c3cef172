"""Any command as a trainer: its settings, its command line, its process, and the values that it prints."""

from trainables.script.config import ScriptConfig

__all__ = ["ScriptConfig"]
