"""Take a terminal's colour codes out of a line, so that rules see what a person saw."""

from bisect import bisect_right
from collections.abc import Iterator

from .escapes import Span
from .patterns import compiled

# Raw, escaped by JSON, or as `repr`, a shell or `cat -v` shows it.
COLOUR_TRIGGER = r"(?:\x1b|\\u001[bB]|\\x1[bB]|\\033|\^\[)\[[0-9;]*[mK]"
_CODE = r"(?:\x1b|\\(?<!\\\\)\\*+(?:u001[bB]|x1[bB]|033)|\^\[)(?:\[[0-9;]{0,64}+[mK]|\(B)"


class Uncoloured:
    def __init__(self, line: bytes) -> None:
        pieces: list[bytes] = []
        self._starts, self._origins = [0], [0]  # Of each piece, in `text` and in the line.
        for code in compiled(_CODE).finditer(line):
            pieces.append(line[self._origins[-1] : code.start()])
            self._starts.append(self._starts[-1] + len(pieces[-1]))
            self._origins.append(code.end())
        self.text = b"".join((*pieces, line[self._origins[-1] :]))
        self._starts.append(len(self.text))

    def in_line(self, start: int, end: int) -> Iterator[Span]:
        """Where a range of `text` stands in the line. Codes inside it are left out."""
        while start < end:
            number = bisect_right(self._starts, start) - 1
            shift, stop = self._origins[number] - self._starts[number], min(end, self._starts[number + 1])
            yield start + shift, stop + shift
            start = stop
