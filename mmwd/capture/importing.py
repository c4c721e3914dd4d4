"""Find the sessions in a folder or file that is read once, and not watched."""

import os
from collections.abc import Iterator
from pathlib import Path

from mmwd.capture.read.source import Source
from mmwd.capture.roots import Root, SourceFile, SourceTree, roots_in_home, stat_file, walk
from mmwd.capture.watch.databases import changed_sessions
from mmwd.clients import CLIENTS, Client, Stream, client_named
from mmwd.clients.base import HEAD_BYTES, head_of
from mmwd.clients.chats import ChatClient
from mmwd.clients.exports import is_export
from mmwd.clients.lines import read_line
from mmwd.clients.work.records import Record
from mmwd.errors import MmwdError
from mmwd.logs import describe
from mmwd.memory.store.device.cursors import Cursors
from mmwd.texts import tr


def is_data_export(path: str) -> bool:
    """A home folder may hold a conversations.json too."""
    return is_export(path) and not any(os.path.isdir(root.folder) for root in roots_in_home(path))


def find_files(path: str, client: str, cursors: Cursors, faults: dict[str, str]) -> list[SourceFile]:
    """`client` may be empty. What cannot be read goes into `faults`."""
    clients = [CLIENTS[client_named(client)]] if client else list(CLIENTS.values())
    if not os.path.isdir(path):
        if not (file := _editors_file(path, clients)):
            return [_loose_file(path, clients)]
        return changed_sessions(file, cursors, set(cursors.stamps(file.path))) if file.is_database else [file]
    files = []
    for tree in (tree for root in _roots(path, clients) for tree in root.trees()):
        for file in walk(tree, tree.folder, refused=lambda folder, error: faults.update({folder: describe(error)})):
            try:
                files += changed_sessions(file, cursors, set(cursors.stamps(file.path))) if file.is_database else [file]
            except (MmwdError, OSError) as error:
                faults[file.path] = describe(error)
    if not (files or faults):
        raise MmwdError(
            tr(
                "Found no sessions in {path}. Give a home folder, a client's folder such as .claude, or a transcript. "
                "A client's folder under another name needs --client.",
                path=path,
            )
        )
    return files


def _roots(path: str, clients: list[Client]) -> list[Root]:
    """By name alone: any home may have a `projects` or `tmp` that holds other things."""
    inside = [root for root in roots_in_home(path) if CLIENTS[root.client] in clients]
    named = [Root(each.name, os.path.realpath(folder)) for each in clients for folder in _reached_from(path, each)]
    for roots in (inside, named):
        if present := [root for root in dict.fromkeys(roots) if os.path.isdir(root.folder)]:
            return present
    return [Root(each.name, os.path.realpath(path)) for each in clients if len(clients) == 1]


def _reached_from(path: str, client: Client) -> Iterator[str]:
    """The client's folders, if `path` is named as one of them, or as a folder on the way there from the home."""
    for folder in filter(None, (client.default_folder, *client.other_folders)):
        _, name, rest = f"/{folder.partition('/*')[0]}/".partition(f"/{os.path.basename(path)}/")
        if name:
            yield os.path.join(path, rest)


def _editors_file(path: str, clients: list[Client]) -> SourceFile | None:
    """An editor's database, or one chat as the editor wrote it."""
    path, head = os.path.realpath(path), head_of(Path(path))
    for client in clients:
        if isinstance(client, ChatClient) and client.recognises(path, head):
            return stat_file(SourceTree(Root(client.name, path), os.path.dirname(path)), path)
    return None


def _loose_file(path: str, clients: list[Client]) -> SourceFile:
    """A transcript under any name. It is a source of its own, so consent to it covers nothing beside it."""
    lines, path = _lines_at_both_ends(path), os.path.realpath(path)
    read = {each: _known_records(each, lines) for each in clients}
    client = max(clients, key=lambda each: (_count_messages(read[each]), bool(each.session_in(read[each]))))
    session = client.session_in(read[client]) if _count_messages(read[client]) else ""
    file = stat_file(SourceTree(Root(client.name, path), os.path.dirname(path)), path)
    if not (session and file):
        raise MmwdError(
            tr(
                "{path} is not a session's main transcript. Give a file from `mmwctl export --format jsonl`, or the "
                "client's whole folder.",
                path=path,
            )
        )
    return file._replace(loose=Stream(client.name, session))


def _known_records(client: Client, lines: list[bytes]) -> list[Record]:
    return [record for line in lines for record in read_line(client, line)[0] if record.is_known]


def _count_messages(records: list[Record]) -> int:
    return sum(len(record.messages) for record in records)


def _lines_at_both_ends(path: str) -> list[bytes]:
    if not os.path.isfile(path):  # Opening a pipe would wait for ever.
        return []
    with Source(path) as source:
        head = b"".join(source.chunks(0, HEAD_BYTES))
        tail = b"".join(source.chunks(max(HEAD_BYTES, source.size - HEAD_BYTES), max(HEAD_BYTES, source.size)))
    return [line for line in (*head.split(b"\n"), *tail.split(b"\n")) if line.startswith((b"{", b"\xef\xbb\xbf{"))]
