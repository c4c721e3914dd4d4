"""Capture many files: the newest sessions first, and no file's fault stops another."""

from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from mmwd.capture.read.tail import Tailer
from mmwd.capture.roots import SourceFile
from mmwd.errors import DamagedError, DiskFullError
from mmwd.logs import describe

Report = Callable[[SourceFile, str], None]  # A file, and why it could not be read if it could not.


def _sessions(files: list[SourceFile]) -> list[list[SourceFile]]:
    """A transcript goes before its side files, since it tells whether they are excluded."""
    groups: dict[str, list[SourceFile]] = defaultdict(list)
    transcripts = {file.path.removesuffix(".jsonl") for file in files}
    for file in sorted(files, key=lambda each: each.path.count("/")):
        owner = file.path.removesuffix(".jsonl")
        folder = owner.rpartition("/")[0]
        while len(folder) > len(file.tree.folder):
            owner = folder if folder in transcripts else owner
            folder = folder.rpartition("/")[0]
        groups[owner].append(file)
    return sorted(groups.values(), key=lambda group: max(file.written for file in group), reverse=True)


def capture_all(
    tailer: Tailer, files: list[SourceFile], report: Report, *, threads: int = 1, check_whole: bool = False
) -> None:
    """Raises DiskFullError and DamagedError, which no other file would escape."""

    def capture_session(group: list[SourceFile]) -> None:
        for file in group:
            try:
                tailer.capture(file, check_whole=check_whole)
            except (DiskFullError, DamagedError):
                raise
            except FileNotFoundError:
                report(file, "")
            except Exception as error:
                report(file, getattr(error, "strerror", None) or describe(error))
            else:
                report(file, "")

    if threads == 1:
        for group in _sessions(files):
            capture_session(group)
        return
    pool = ThreadPoolExecutor(threads)
    try:
        for _ in pool.map(capture_session, _sessions(files)):
            pass
    finally:
        pool.shutdown(cancel_futures=True)
