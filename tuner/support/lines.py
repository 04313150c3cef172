"""Passes on a process's output in whole lines, so that a secret is never cut in two before it is masked."""

_MOST = 2**20  # characters


class LineBuffer:
    def __init__(self) -> None:
        self._text = ""

    @property
    def is_full(self) -> bool:
        return len(self._text) >= _MOST

    def add(self, text: str) -> None:
        self._text += text

    def take(self, whole: bool) -> str:
        """Remove and return the complete lines. With `whole`, also the unfinished last line."""
        end = len(self._text)
        if not whole and not self.is_full:
            end = max(self._text.rfind("\n"), self._text.rfind("\r")) + 1
        taken, self._text = self._text[:end], self._text[end:]
        return taken
