"""What the daemon asks of a bulk worker, and what the worker reports."""

from pathlib import Path
from typing import NamedTuple

from mmwd.capture.roots import SourceFile

BULK_BYTES = 4 << 20  # More than this goes to a worker, so that the daemon stays small and quick.
BULK_FILES = 200
BULK_DOCUMENTS = 20_000  # To add again, in segments that hold erased words.


class Job(NamedTuple):
    state: Path
    device: str
    files: list[SourceFile]
    check_whole: bool
    task: str  # What status calls it.
    total_bytes: int


class Report(NamedTuple):
    finished: list[tuple[str, str]]  # Paths, each with the reason if it could not be read.
    indexed_bytes: int
    error: str = ""
    is_index_broken: bool = False
    is_disk_full: bool = False


class Working(NamedTuple):
    """How a job stands."""

    job: Job
    unread: dict[str, SourceFile]
    failures: dict[str, str]
    is_over: bool
    error: str
    is_index_broken: bool
    is_disk_full: bool
