"""Read the table of the prefixes that vendors give their keys."""

from pathlib import Path
from typing import NamedTuple

from mmwd.masking.patterns import LONGEST_TOKEN


class Vendor(NamedTuple):
    kind: str
    alphabet: str
    shortest: int
    longest: int
    prefixes: list[str]


def _vendor(row: str) -> Vendor:
    kind, alphabet, length, *prefixes = row.split()
    shortest, _, longest = length.removesuffix("+").partition("-")
    most = LONGEST_TOKEN if length.endswith("+") else int(longest or shortest)
    return Vendor(kind, alphabet, int(shortest), most, prefixes)


_ROWS = Path(__file__).with_suffix(".txt").read_text(encoding="utf-8").splitlines()
VENDORS = [_vendor(row) for row in _ROWS if row and not row.startswith("#")]
