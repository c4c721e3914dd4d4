"""Show a client's database as one source file for each session, named <database>/<session>."""

from mmwd.capture.roots import SourceFile
from mmwd.clients import CLIENTS
from mmwd.clients.chats import ChatClient, ChatTable
from mmwd.clients.rows import Listed
from mmwd.memory.store.device.cursors import Cursors

_ROW_BYTES = 2048  # A guess, to judge how much work a session is without reading it.


def summary_of(database: SourceFile) -> object:
    """An editor writes to its database all day, and seldom to a chat."""
    client = CLIENTS[database.tree.root.client]
    if not isinstance(client, ChatClient):
        return None
    with client.open_table(database.path) as table:
        return table.summary() if isinstance(table, ChatTable) else None


def changed_sessions(database: SourceFile, cursors: Cursors, also: set[str]) -> list[SourceFile]:
    """The sessions that differ from what was read, and those whose paths are in `also`."""
    stamps = cursors.stamps(database.path)
    with CLIENTS[database.tree.root.client].open_table(database.path) as table:
        listed = {f"{database.path}/{each.session}": each for each in table.sessions()}

        def as_file(path: str, about: Listed) -> SourceFile:
            cursor = cursors.get(path)
            read, rows = (cursor.offset, cursor.rows) if cursor else (0, 0)
            size = read + _ROW_BYTES * max(1, table.count(about.session) - rows)
            return SourceFile(database.tree, path, size, about.written, about.mark, about.session)

        changed = [
            as_file(path, each) for path, each in listed.items() if each.mark != stamps.get(path) or path in also
        ]
    if gone := list(stamps.keys() - listed.keys()):
        cursors.drop(gone)
    return changed
