"""The mark on each line that mmwd has copied from one session into another.

Clients keep the key, also in their forks, and send it to no model. Its fields are named so that blanking spares them.
"""

import re
from typing import Annotated, Any

import msgspec

from mmwd.clients.base import quoted_folders
from mmwd.clients.work.messages import Message

_MARK_KEY, _FOLDERS_KEY = "mmwdCopy", "mmwdFolders"
_MARK = re.compile(rb'"mmwdCopy": ?(\{[^{}]{1,100000}\})')
_FOLDERS = re.compile(rb'"mmwdFolders": ?\{.*')
_FOLDER = re.compile(rb'\{"cwd": ?("[^"\\\n]*(?:\\.[^"\\\n]*)*")\}')
_COPIED = "copied:"

_Digest = Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]{16}\Z")]  # As a number, JavaScript would round it.


class CopyMark(msgspec.Struct, frozen=True):
    client_id: str  # With the next, the session that it was copied from.
    source_id: str
    origin_ids: Annotated[list[_Digest], msgspec.Meta(min_length=1)]  # What tombstones would know its text by.
    said: int  # When it was first said.

    @classmethod
    def of(cls, client: str, session: str, origins: list[int], said: int) -> "CopyMark":
        return cls(client, session, [each.to_bytes(8, signed=True).hex() for each in origins], said)

    @property
    def origins(self) -> list[int]:
        return list(map(_number, self.origin_ids))

    def as_keys(self, folders: list[str]) -> dict[str, Any]:
        """Capture takes `folders` for working folders, so what leaves them out leaves the copy out too."""
        named = {_FOLDERS_KEY: {"all": [{"cwd": each} for each in folders]}} if folders else {}
        return {_MARK_KEY: msgspec.to_builtins(self), **named}

    def put_on(self, message: Message) -> None:
        message.is_copy, message.origin = True, _COPIED + self.origin_ids[0]


def _number(digest: str) -> int:
    return int.from_bytes(bytes.fromhex(digest), signed=True)


def mark_in(line: bytes) -> CopyMark | None:
    try:
        return msgspec.json.decode(found[1], type=CopyMark) if (found := _MARK.search(line)) else None
    except ValueError:
        return None


def copied_origin(message: Message) -> int:
    """0 unless a mark was put on it."""
    return _number(message.origin[len(_COPIED) :]) if message.is_copy and message.origin.startswith(_COPIED) else 0


def marked_folders(data: bytes) -> list[str]:
    return quoted_folders([each for listed in _FOLDERS.findall(data) for each in _FOLDER.findall(listed)])
