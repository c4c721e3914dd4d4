"""Times are whole milliseconds since 1970, in UTC."""

import time
from datetime import UTC, datetime

DAY = 86_400_000
LATEST = 253_402_214_400_000  # The last day that datetime can show in every time zone.


def now() -> int:
    return time.time_ns() // 1_000_000


def from_iso(text: str) -> int:
    """A transcript's timestamp, or 0 if it is none."""
    try:
        when = int(datetime.fromisoformat(text).timestamp() * 1000)
    except (ValueError, OverflowError):
        return 0
    return when if 0 < when < LATEST else 0


def to_iso(when: int) -> str:
    return datetime.fromtimestamp(when // 1000, UTC).isoformat().replace("+00:00", "Z")
