"""Run every rule's trigger over a buffer in one Hyperscan pass."""

import hashlib
import os
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import hyperscan

_DIGEST_SIZE = 32
_cache_folder: Path | None = None


def use_cache(folder: Path) -> None:
    """Keep the compiled triggers in this private folder, so that later processes need not compile them."""
    global _cache_folder
    _cache_folder = folder


class Scanner:
    """Builds its database on first use. Any number of threads may share it."""

    def __init__(self, triggers: Sequence[str], *, is_cached: bool = True) -> None:
        self._build = _load_or_compile if is_cached else _compile
        self._triggers = [trigger.encode() for trigger in triggers]
        self._database: hyperscan.Database | None = None
        self._building = threading.Lock()
        self._per_thread = threading.local()

    def scan(self, data: bytes) -> list[tuple[int, int]]:
        """The end and the trigger's number of every match. Asking for starts makes it 20 times slower."""
        import hyperscan

        with self._building:
            if self._database is None:
                self._database = self._build(self._triggers)
        if not hasattr(self._per_thread, "scratch"):
            self._per_thread.scratch = hyperscan.Scratch(self._database)
        hits: list[tuple[int, int]] = []
        self._database.scan(
            data,
            lambda number, _start, end, _flags, _context: hits.append((end, number)),
            scratch=self._per_thread.scratch,
        )
        return hits


def _load_or_compile(triggers: list[bytes]) -> "hyperscan.Database":
    import hyperscan

    if _cache_folder is None:
        return _compile(triggers)
    version: str = vars(hyperscan)["__version__"]  # Its type stubs leave this out.
    key = _digest(b"\0".join([version.encode(), os.uname().machine.encode(), *triggers]))
    path = _cache_folder / f"masking-{key.hex()[:16]}.hsdb"
    with suppress(OSError, hyperscan.error):  # Missing, or built for another processor.
        stored = path.read_bytes()
        if stored[:_DIGEST_SIZE] == _digest(stored[_DIGEST_SIZE:]):
            database = hyperscan.loadb(stored[_DIGEST_SIZE:], hyperscan.HS_MODE_BLOCK)
            database.scratch = hyperscan.Scratch(database)
            return database
    database = _compile(triggers)
    with suppress(OSError):  # Masking must go on when the disk is full or read-only.
        _store(path, hyperscan.dumpb(database))
    return database


def _compile(triggers: list[bytes]) -> "hyperscan.Database":
    import hyperscan

    database = hyperscan.Database(mode=hyperscan.HS_MODE_BLOCK)
    database.compile(triggers, ids=list(range(len(triggers))))
    return database


def _store(path: Path, serialised: bytes) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    draft = path.with_suffix(f".{os.getpid()}.tmp")
    try:
        draft.write_bytes(_digest(serialised) + serialised)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    for outdated in path.parent.glob("masking-*.hsdb"):
        if outdated != path:
            outdated.unlink()


def _digest(data: bytes) -> bytes:
    return hashlib.blake2b(data, digest_size=_DIGEST_SIZE).digest()
