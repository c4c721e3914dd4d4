"""config.toml and the small JSON files beside it."""

import os
import tomllib
from pathlib import Path
from typing import Literal, TypeVar, get_args

import msgspec

from mmwd.errors import MmwdError
from mmwd.files import private_folder, write_atomically
from mmwd.texts import tr

T = TypeVar("T")
CHOICES = ("scope", "watcher")


class Config(msgspec.Struct, forbid_unknown_fields=True, frozen=True):
    scope: Literal["project", "all"] = "project"
    watcher: Literal["auto", "portable"] = "auto"
    allow_http: bool = False
    ca_file: str = ""
    proxy: str = ""
    roots: dict[str, list[str]] = {}


def _folders(config: Path, listed: object) -> list[str]:
    """A relative folder would mean something else wherever the daemon was started."""
    folders = [os.path.expanduser(str(each).strip()) for each in (listed if isinstance(listed, list) else [listed])]
    for folder in folders:
        if not os.path.isabs(folder) or "\0" in folder:
            raise MmwdError(
                tr(
                    "Cannot use {config}: the root {folder!r} is not a full path. Begin it with / or ~/.",
                    config=config,
                    folder=folder,
                )
            )
    return folders


def load_config(path: Path) -> Config:
    try:
        given = {key.lower(): value for key, value in tomllib.loads(path.read_text("utf-8-sig")).items()}
        for key in given.keys() & CHOICES:
            given[key], allowed = str(given[key]).strip().lower(), get_args(Config.__annotations__[key])
            if given[key] not in allowed:
                raise MmwdError(
                    tr(
                        "Cannot use {path}: {key} is {given!r}. Set it to one of: {allowed}.",
                        path=path,
                        key=key,
                        given=given[key],
                        allowed=", ".join(allowed),
                    )
                )
        if isinstance(given.get("roots"), dict):
            given["roots"] = {client: _folders(path, listed) for client, listed in given["roots"].items()}
        return msgspec.convert(given, Config, strict=False)
    except FileNotFoundError:
        return Config()
    except (OSError, ValueError) as error:
        raise MmwdError(
            tr(
                "Cannot use {path}: {error}. Correct it (UTF-8 TOML), or remove it to get the defaults.",
                path=path,
                error=error,
            )
        ) from error


def load_json(path: Path, kind: type[T]) -> T | None:
    try:
        return msgspec.json.decode(path.read_text("utf-8-sig"), type=kind)
    except FileNotFoundError:
        return None
    except (OSError, ValueError) as error:
        raise MmwdError(
            tr("Cannot use {path}: {error}. Correct it, or remove it and set it up again.", path=path, error=error)
        ) from error


def save_json(path: Path, value: object) -> None:
    private_folder(path.parent)
    write_atomically(path, [msgspec.json.format(msgspec.json.encode(value)), b"\n"])
