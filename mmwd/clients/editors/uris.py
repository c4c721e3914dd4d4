"""The addresses by which editors name files and folders."""

from contextlib import suppress
from urllib.parse import unquote, urlsplit

from mmwd.clients.base import is_folder


def local_path(uri: str) -> str:
    """Empty unless it is on this computer. Cursor gives plain paths where addresses belong."""
    path = uri if uri.startswith("/") else ""
    with suppress(ValueError):
        parts = urlsplit(uri)
        if parts.scheme == "file" and parts.netloc.lower() in ("", "localhost"):
            path = unquote(parts.path)
    return path if is_folder(path) else ""
