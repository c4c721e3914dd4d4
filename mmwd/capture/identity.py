"""Know a folder again under any name: by its inode, and by its birth, since an inode is soon used again."""

import ctypes
import os
import struct
import sys
from typing import NamedTuple

from mmwd.memory.store.projects.areas import key_of

_AT_FDCWD, _STATX_INO, _STATX_BTIME = -100, 0x100, 0x800
_STATX = struct.Struct("I28xQ40xqI")  # The mask, the inode, and the seconds and nanoseconds of the birth.
_LIBC = ctypes.CDLL(None)


class Birth(NamedTuple):
    """All 0 where the file is missing, or its file system keeps no such time."""

    identity: int = 0
    time: int = 0


def birth(path: str) -> Birth:
    if sys.platform == "darwin":
        try:
            found = os.stat(path)
        except OSError:
            return Birth()
        inode, nanoseconds = found.st_ino, int(found.st_birthtime * 1e9)
    else:  # Python has no statx, and nor has musl before 1.2.5.
        buffer, statx = ctypes.create_string_buffer(256), getattr(_LIBC, "statx", None)
        if not statx or statx(_AT_FDCWD, os.fsencode(path), 0, _STATX_INO | _STATX_BTIME, buffer):
            return Birth()
        mask, inode, seconds, rest = _STATX.unpack_from(buffer)
        nanoseconds = seconds * 10**9 + rest if mask & _STATX_BTIME else 0
    return Birth(key_of(inode, nanoseconds), nanoseconds // 10**6) if nanoseconds > 0 else Birth()
