"""Another program's settings file, read and written so that only what was asked for changes."""

import copy
import json
import stat
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tomlkit.exceptions import TOMLKitError

from mmwd.errors import MmwdError
from mmwd.files import write_atomically
from mmwd.install import jsonc, toml
from mmwd.install.jsonc import Keys
from mmwd.texts import tr

_BOM = "\ufeff"
_MAX_BYTES = 64 << 20


def _without_empty_tables(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {key: kept for key, each in value.items() if (kept := _without_empty_tables(each)) != {}}


class Document:
    def __init__(self, path: Path, *, is_strict_json: bool = False) -> None:
        self.path = path
        self._syntax = toml if path.suffix == ".toml" else jsonc
        try:
            self.existed = path.exists()
            if self.existed and (not path.is_file() or path.stat().st_size > _MAX_BYTES):
                raise MmwdError(
                    tr(
                        "{path} is not a file of at most {max_bytes} MiB. Move it away.",
                        path=path,
                        max_bytes=_MAX_BYTES >> 20,
                    )
                )
            text = path.read_bytes().decode() if self.existed else ""
            self._bom = _BOM if text.startswith(_BOM) else ""
            self._newline = "\r\n" if 0 < text.count("\r\n") == text.count("\n") else "\n"
            self._text = self._original = text.removeprefix(_BOM).replace(self._newline, "\n")
            self._data = json.loads(self._text.rstrip() or "{}") if is_strict_json else self._syntax.load(self._text)
        except (OSError, ValueError, RecursionError) as error:
            raise MmwdError(
                tr("Cannot read {path}: {error}. Correct it, and save it as UTF-8.", path=path, error=error)
            ) from error

    @property
    def is_changed(self) -> bool:
        return self._text != self._original

    @property
    def is_blank(self) -> bool:
        return self._text.strip() in ("", "{}")

    def get(self, *keys: str) -> Any:
        value = self._data
        for depth, key in enumerate(keys):
            if not isinstance(value, dict):
                raise MmwdError(
                    tr(
                        "In {path}, `{keys}` is not a table. Correct it.",
                        path=self.path,
                        keys=".".join(keys[:depth]) or "/",
                    )
                )
            if (value := value.get(key)) is None:
                break
        return value

    def put(self, keys: Keys, value: Any) -> None:
        if self.get(*keys) == value:
            return
        if keys[1:] and self.get(*keys[:-1]) is None:
            self.put(keys[:-1], {keys[-1]: value})
            return
        self.get(*keys[:-1])[keys[-1]] = copy.deepcopy(value)
        self._edit(lambda: self._syntax.put(self._text, keys, value))

    def remove(self, *keys: str) -> None:
        if self.get(*keys) is not None:
            del self.get(*keys[:-1])[keys[-1]]
            self._edit(lambda: self._syntax.remove(self._text, keys))

    def _edit(self, edited: Callable[[], str]) -> None:
        """The edit is made on text, so read it back before trusting it with someone's settings."""
        try:
            data = self._syntax.load(text := edited())
            is_as_asked = _without_empty_tables(data) == _without_empty_tables(self._data)
        except (ValueError, RecursionError, TOMLKitError):
            is_as_asked = False
        if not is_as_asked:
            raise MmwdError(
                tr("Cannot change {path} without changing more. Remove mmwd from it by hand first.", path=self.path)
            )
        self._text, self._data = text, data

    def save(self) -> None:
        target = self.path.resolve()  # Dotfile managers make it a link.
        target.parent.mkdir(parents=True, exist_ok=True)
        mode = stat.S_IMODE(target.stat().st_mode) if self.existed else 0o600
        write_atomically(target, [(self._bom + self._text.replace("\n", self._newline)).encode()])
        target.chmod(mode)
