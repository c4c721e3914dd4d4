"""Private folders and files that a crash cannot leave half written."""

import fcntl
import os
import resource
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from mmwd.errors import MmwdError
from mmwd.texts import tr


def allow_open_files(wanted: int) -> None:
    """Or as many as this process may have."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):  # macOS has a ceiling below the hard limit that it reports.
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, wanted)), hard))


def private_folder(folder: Path) -> Path:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if folder.stat().st_mode & 0o077:
        folder.chmod(0o700)
    return folder


def _flush_to_disk(descriptor: int) -> None:
    if sys.platform == "darwin":  # There fsync leaves the bytes in the drive's cache.
        fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
    else:
        os.fsync(descriptor)


def write_atomically(path: Path, chunks: Iterable[bytes]) -> None:
    temporary = path.with_name(f".{path.name}.{os.urandom(4).hex()}.tmp")
    try:
        with open(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.writelines(chunks)
            file.flush()
            _flush_to_disk(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        _flush_to_disk(folder)
    finally:
        os.close(folder)


def try_lock(path: Path) -> IO[bytes] | None:
    """Held until the file is closed or the process ends, however it ends."""
    file = path.open("ab")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        return None
    return file


@contextmanager
def new_private_file(target: Path) -> Iterator[Path]:
    """Gives a path to write to, which takes the target's name only once it is whole."""
    if target.exists():
        raise MmwdError(tr("{target} exists already. Give a new name.", target=target))
    partial = target.with_name(f"{target.name}.partial")
    try:
        partial.unlink(missing_ok=True)
        partial.touch(0o600)
        yield partial
        with partial.open("rb") as file:
            _flush_to_disk(file.fileno())
        partial.rename(target)
    finally:
        partial.unlink(missing_ok=True)
