"""What every masking rule consists of."""

from collections.abc import Callable
from typing import NamedTuple

from .escapes import Span


class Rule(NamedTuple):
    kind: str
    # A pattern for both Hyperscan and `re`. Each match costs a call into Python, so it must be rare in
    # ordinary text. It may end in a raw newline but not go on after one, since JSON lines stand alone.
    trigger: str
    # Given a line and the start of a trigger in it, returns the parts of one secret in order, or none.
    confirm: Callable[[bytes, int], list[Span]]
    longest_trigger: int = 160
