"""What every masking rule consists of."""

from collections.abc import Callable
from typing import NamedTuple

from .escapes import Span
from .patterns import compiled


class Rule(NamedTuple):
    kind: str
    # A pattern for Hyperscan. Each match costs a call into Python, so it must be rare in ordinary text.
    # Unbounded repeats compile in a fraction of the time that bounded ones take.
    trigger: str
    # Given a line and the start of the anchor in it, returns the parts of one secret in order, or none.
    # An empty part masks nothing, and says that the rule need not be asked again before that place.
    confirm: Callable[[bytes, int], list[Span]]
    # Hyperscan tells only where a trigger ends. `re` then looks for the anchor, up to `reach` bytes before that.
    anchor: str = ""  # In lower case, and found in any. By default it is the whole trigger.
    reach: int = 160
    finds_many: bool = False  # Each part is a secret of its own, as in a table.

    def next_anchor(self, line: bytes, start: int, end: int) -> int | None:
        # Lowering the text is several times faster than a search that ignores case.
        text = line[start:end].lower() if self.anchor else line[start:end]
        found = compiled(self.anchor or self.trigger).search(text)
        return start + found.start() if found else None
