"""Look up, in a checkout on this disk, the file or line that someone asks about."""

import os
from contextlib import suppress
from itertools import islice

from mmwd.capture.projects import locate
from mmwd.masking import mask_text
from mmwd.memory.browse.work.blame import Target
from mmwd.memory.store.projects.paths import is_windows

_MAX_FILE_BYTES = 16 << 20


def path_from(given: str, folder: str) -> str:
    """Absolute if there is such a file here, or if it is written from the folder.

    Otherwise it stays a path's ending.
    """
    given = given.strip()
    path = os.path.join(folder or "/", os.path.expanduser(given))
    is_here = folder and not is_windows(given) and (os.path.lexists(path) or given.startswith(("./", "../", "~/")))
    return os.path.normpath(path) if given and is_here else given


def on_disk(target: Target, folder: str, device: str) -> Target:
    """`folder` is where the asker is."""
    path, text = path_from(target.path, folder), target.text
    if not (path.startswith("/") and os.path.isdir(os.path.dirname(path))):
        return target._replace(path=path)
    with suppress(OSError):
        if target.line and not text and os.path.isfile(path) and os.path.getsize(path) <= _MAX_FILE_BYTES:
            with open(path, encoding="utf-8-sig", errors="replace") as file:
                text = mask_text(next(islice(file, target.line - 1, None), ""))
    return Target(path, target.line, text, locate(os.path.dirname(path), device))
