"""A structured log of bounded size. Events carry names, counts and paths, never transcript text."""

import contextlib
import json
import logging
import sys
import traceback
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import Any

from mmwd.errors import MmwdError

MAX_LOG_BYTES = 1_000_000
_lines = logging.getLogger("mmwd")
_logger: Any = None


def start_log(path: Path | None) -> None:
    """Log to a file and one older copy of it, or to stderr."""
    # structlog and httpx each load it for a console that a server never draws, at 5 MB and 35 ms.
    sys.modules.setdefault("rich", None)  # type: ignore[arg-type]
    _lines.addHandler(
        RotatingFileHandler(path, maxBytes=MAX_LOG_BYTES, backupCount=1, encoding="utf-8")
        if path
        else logging.StreamHandler()
    )
    _lines.setLevel(logging.INFO)
    _lines.propagate = False
    logging.raiseExceptions = False  # A full disk must not turn each event into a traceback.


def log(event: str, level: str = "info", **fields: object) -> None:
    global _logger
    if _logger is None:
        try:
            import structlog  # Not before the first answers.
        except OSError:  # With no descriptor left, the event is lost, as it is on a full disk.
            return
        processors = structlog.processors
        steps = [processors.add_log_level, processors.TimeStamper("iso"), processors.JSONRenderer()]
        _logger = structlog.wrap_logger(_lines, processors=steps)  # type: ignore[arg-type]
    getattr(_logger, level)(event, **fields)


def describe(error: BaseException) -> str:
    """Say what failed. A library's own message is left out: it may quote the text it choked on."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, MmwdError | OSError):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)[-3:]
    places = " < ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in reversed(frames))
    return f"{getattr(error, 'sqlite_errorname', type(error).__name__)} at {places}"


def read_log(path: Path) -> list[dict[str, Any]]:
    """Its events, the oldest first. A line that a crash or a full disk cut short is left out."""
    files = [file for file in (path.with_name(f"{path.name}.1"), path) if file.exists()]
    events = []
    for line in b"".join(file.read_bytes() for file in files).splitlines():
        with contextlib.suppress(ValueError):
            events.append(json.loads(line))
    return events
