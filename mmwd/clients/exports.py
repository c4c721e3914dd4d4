"""The data exports of chat services: a JSON array of conversations, in a zip file as it was downloaded, or unpacked."""

import json
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from io import TextIOWrapper
from typing import IO, Any, NamedTuple

from mmwd.clients.chats import Chat, ChatClient
from mmwd.errors import MmwdError
from mmwd.texts import tr

MAX_EXPORT_BYTES = 20 * 10**9
MAX_CONVERSATION_CHARACTERS = 100 * 10**6
_PART = re.compile(r"(?:(?!__MACOSX/).*/)?conversations(?:[-_ ][^/]*)?\.json", re.IGNORECASE)
_BETWEEN = re.compile(r"[\s,]*")
_CHUNK_CHARACTERS = 1 << 20


class Conversation(NamedTuple):
    chat: Chat
    updated: int


class ExportClient(ChatClient):
    """Its sessions come only by import."""

    def wants(self, relative: str) -> bool:
        return False

    def read(self, conversation: dict[str, Any]) -> Conversation | None:
        """None if it is not in this service's form."""
        raise NotImplementedError


class Part(NamedTuple):
    """A file of conversations. The others in an export, such as the account's details, are never opened."""

    name: str
    size: int
    open: Callable[[], IO[bytes]]


def _open_file(path: str) -> IO[bytes]:
    return open(path, "rb")


def _starts_with(path: str, pattern: bytes) -> bool:
    with open(path, "rb") as file:
        return bool(re.match(pattern, file.read(4096)))


def is_export(path: str) -> bool:
    if os.path.isdir(path):
        return any(map(_PART.fullmatch, os.listdir(path)))
    return os.path.isfile(path) and _starts_with(path, rb"PK[\x03\x05]|(?:\xef\xbb\xbf)?\s*\[\s*[{\]]")


@contextmanager
def open_export(path: str) -> Iterator[list[Part]]:
    if os.path.isdir(path) or not _starts_with(path, b"PK"):
        names = filter(_PART.fullmatch, sorted(os.listdir(path))) if os.path.isdir(path) else ()
        files = list(filter(os.path.isfile, [os.path.join(path, name) for name in names] or [path]))
        yield _checked(path, [Part(file, os.path.getsize(file), partial(_open_file, file)) for file in files])
        return
    try:
        archive = zipfile.ZipFile(path)
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise MmwdError(tr("{path} is not a whole zip file. Download it again.", path=path)) from error
    with archive:
        members = sorted(
            (each for each in archive.infolist() if _PART.fullmatch(each.filename)), key=lambda each: each.filename
        )
        yield _checked(
            path, [Part(f"{path}/{each.filename}", each.file_size, partial(archive.open, each)) for each in members]
        )


def _checked(path: str, parts: list[Part]) -> list[Part]:
    if not parts:
        raise MmwdError(
            tr(
                "{path} holds no conversations.json. If it holds further zip files, unpack it and import those.",
                path=path,
            )
        )
    if sum(part.size for part in parts) > MAX_EXPORT_BYTES:
        raise MmwdError(
            tr(
                "An export may hold {gigabytes} GB of conversations. Unpack it, and import its files one by one.",
                gigabytes=MAX_EXPORT_BYTES // 10**9,
            )
        )
    return parts


def conversations_in(part: Part) -> Iterator[tuple[Any, int]]:
    """Each with its length. One at a time is in memory."""
    try:
        with TextIOWrapper(part.open(), "utf-8-sig", "replace") as file:
            yield from _elements(file)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise MmwdError(
            tr("It is cut short or damaged. What is before that place was read. Download it again.")
        ) from error


def _elements(file: IO[str]) -> Iterator[tuple[Any, int]]:
    decode, text, at = json.JSONDecoder(strict=False).raw_decode, file.read(_CHUNK_CHARACTERS).lstrip(), 1
    if not text.startswith("["):
        raise ValueError
    while True:
        at = _BETWEEN.match(text, at).end()  # type: ignore[union-attr]
        if text.startswith("]", at):
            return
        try:
            value, end = decode(text, at)
        except json.JSONDecodeError:
            text, at = text[at:], 0
            if len(text) > MAX_CONVERSATION_CHARACTERS:
                reason = tr(
                    "It is damaged, or a conversation in it has over {megabytes} MB. Those before it were read.",
                    megabytes=MAX_CONVERSATION_CHARACTERS // 10**6,
                )
                raise MmwdError(reason) from None
            # Doubling keeps the work linear.
            wanted = max(_CHUNK_CHARACTERS, min(len(text), MAX_CONVERSATION_CHARACTERS - len(text)))
            if not (more := file.read(wanted)):
                raise
            text += more
        else:
            yield value, end - at
            at = end
