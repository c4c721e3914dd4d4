"""Sizes and times as an operator writes them."""

import re

from mmwd import clock
from mmwd.errors import UsageError
from mmwd.texts import tr

_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_NO_LIMIT = ("none", "never", "unlimited")


def read_bytes(text: str) -> int | None:
    if text.strip().lower() in _NO_LIMIT:
        return None
    if found := re.fullmatch(r"(\d{1,15}(?:\.\d+)?) ?([kmgt]?)b?", text.strip().lower()):
        return min(int(float(found[1]) * _UNITS[found[2]]), 1 << 62)
    raise UsageError(tr("{text!r} is not a size. Write it like 5000000, 500MB or none.", text=text))


def read_days(text: str) -> int | None:
    if text.strip().lower() in _NO_LIMIT:
        return None
    if re.fullmatch(r"[0-9]{1,5}", text.strip()):
        return int(text)
    raise UsageError(tr("{text!r} is not a number of days. Write it like 90 or none.", text=text))


def read_moment(text: str) -> int | None:
    if text.strip().lower() in _NO_LIMIT:
        return None
    if text.strip().lower() == "now":
        return clock.now()
    if found := re.fullmatch(r"(\d{1,5})([smhdw])", text.strip().lower()):
        return clock.now() + int(found[1]) * _SECONDS[found[2]] * 1000
    if moment := clock.from_iso(text.strip()):
        return moment
    raise UsageError(
        tr("{text!r} is not a time. Write it like 2027-06-30, 2027-06-30T12:00Z, 90d, now or never.", text=text)
    )


def iso(when: int | None) -> str | None:
    return clock.to_iso(when) if when else None
