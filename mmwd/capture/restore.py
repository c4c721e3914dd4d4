"""Put a session's files where its client looks for them, never over different content."""

import os
from collections.abc import Iterable
from pathlib import Path

import msgspec

from mmwd.capture.read.source import Source
from mmwd.capture.roots import Root
from mmwd.clients import CLIENTS, Stream
from mmwd.errors import MmwdError, NotFoundError
from mmwd.files import write_atomically
from mmwd.memory.browse.sessions import version_of
from mmwd.memory.memory import Memory
from mmwd.memory.store.device.cursors import Cursors
from mmwd.memory.store.graft import common_length
from mmwd.memory.store.model import Branch, Position, Session, Tree
from mmwd.texts import tr

_TAIL_BYTES = 1 << 20


def _append(path: Path, chunks: Iterable[bytes]) -> None:
    with path.open("ab") as file:
        file.writelines(chunks)
        file.flush()
        os.fsync(file.fileno())


class Restored(msgspec.Struct):
    session: str
    client: str
    device: str  # Where its latest part was written.
    folder: str
    command: str
    files: list[str]
    branches: int
    remarks: list[str]


class Restorer:
    def __init__(self, memory: Memory, root: Root, folder: str) -> None:
        self._memory, self._archive, self._root, self._folder = memory, memory.archive, root, folder
        self._client = CLIENTS[root.client]
        self._cursors = Cursors(memory.store.db)
        self._files: list[str] = []
        self._remarks: list[str] = []

    def restore(self, session: Session, version: int | None) -> Restored:
        """Every local file must have been captured first: its cursor tells which version it holds."""
        tree = self._archive.tree(Stream(session.client, session.session))
        if not tree.branches:
            raise NotFoundError(tr("Only side files of that session are kept, so it cannot be resumed."))
        leaf = self._choose(tree, version)
        self._client.prepare(Path(self._root.folder), self._folder)
        if self._client.needs_parent:
            self._bring_ancestors(leaf)
        transcript = self._put_import(session, leaf) if self._client.has_database else self._put(session, leaf)
        for name in sorted({branch.name for branch in self._archive.branches_of(session)} - {""}):
            stream = Stream(session.client, session.session, name)
            if not self._client.owns(stream):
                self._remarks.append(tr("{name} is no file of a session, and was not restored.", name=name))
                continue
            try:
                self._put(session, self._choose(self._archive.tree(stream), None))
            except MmwdError:
                self._remarks.append(tr("{name} differs here, and was left as it is.", name=name))
        device = self._archive.device_names().get(leaf.device, leaf.device)
        command = self._client.command_after_restore(session.session, self._folder, str(transcript))
        return Restored(
            session=session.session,
            client=session.client,
            device=device,
            folder=self._folder,
            command=command,
            files=self._files,
            branches=len(tree.leaves()),
            remarks=self._remarks,
        )

    def _local(self, stream: Stream) -> dict[str, Position]:
        cursors = self._cursors.of_session(stream.session).items()
        here = f"{self._root.folder}/"
        return {
            path: c.position
            for path, c in cursors
            if c.stream == stream and path.startswith(here) and (self._client.has_database or os.path.exists(path))
        }

    def _choose(self, tree: Tree, version: int | None) -> Branch:
        """Unless told otherwise, the latest version that continues the file on this machine."""
        if version is not None:
            return version_of(tree, version)
        leaves = tree.leaves()
        local = self._local(leaves[0].stream).values()
        chosen = next((leaf for leaf in leaves if all(tree.leads_through(leaf, at) for at in local)), leaves[0])
        if chosen is not leaves[0] and not chosen.name:
            self._remarks.append(
                tr(
                    "This machine's copy went its own way, and was kept. For the other branch, move that copy "
                    "away or delete it in the client (it is archived), and restore again."
                )
            )
        return chosen

    def _bring_ancestors(self, leaf: Branch) -> None:
        seen = {leaf.session}
        while (outline := self._memory.index.catalog.outlines([leaf.id]).get(leaf.id)) and outline.parent:
            parent = self._archive.session(leaf.client, outline.parent)
            if parent is None:
                self._remarks.append(
                    tr("Its parent {parent} is not kept here; the client may need it.", parent=outline.parent)
                )
            if parent is None or parent.session in seen:
                return
            seen.add(parent.session)
            tree = self._archive.tree(Stream(parent.client, parent.session))
            forked_on = [each for each in tree.leaves() if each.device == leaf.device]
            leaf = forked_on[0] if forked_on and not self._local(forked_on[0].stream) else self._choose(tree, None)
            self._put(parent, leaf)

    def _place(self, session: Session, leaf: Branch) -> Path:
        return self._client.place(Path(self._root.folder), leaf.stream, self._folder, session.started)

    def _put_import(self, session: Session, leaf: Branch) -> Path:
        """The database is left to the client, which imports this file. It adds rows and replaces none."""
        tree = self._archive.tree(leaf.stream)
        if not all(tree.leads_through(leaf, at) for at in self._local(leaf.stream).values()):
            raise MmwdError(
                tr(
                    "{title} holds another branch of that session, and an import would mix the two. Delete the "
                    "session there (it is archived) and restore again.",
                    title=self._client.title,
                )
            )
        lines = b"".join(self._archive.chunks(tree.path(leaf.id))).split(b"\n")
        target = self._place(session, leaf)
        target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(target, [self._client.to_import(session.session, lines)])
        self._files.append(str(target))
        return target

    def _put(self, session: Session, leaf: Branch) -> Path:
        target = self._place(session, leaf)
        existing = [Path(path) for path in self._local(leaf.stream) if not self._client.holds_rows(path)]
        if self._client.files_by_folder:
            existing = [path for path in existing if path.parent == target.parent]
        if existing and target not in existing:
            target = existing[0]
        if remark := self._client.remark_on(target, session.session):
            self._remarks.append(remark)
        path = self._archive.path(leaf)
        if not target.exists():
            target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_atomically(target, self._archive.chunks(path))
        elif (held := self._length_held(target, leaf)) < leaf.length:
            if target.suffix == ".zst":
                raise MmwdError(
                    tr(
                        "{target} is compressed and behind. Move it away (it is archived) and restore again.",
                        target=target,
                    )
                )
            # Appended, so that this machine's own lines keep their secrets and an open client keeps its file.
            _append(target, self._archive.chunks(path, held))
        if not leaf.name:
            self._keep(target)
        os.utime(target)  # Clients delete files by their age.
        self._files.append(str(target))
        return target

    def _keep(self, transcript: Path) -> None:
        with Source(str(transcript)) as source:
            tail = b"".join(source.chunks(max(0, source.size - _TAIL_BYTES), source.size))
        if line := self._client.keepsake(tail):
            _append(transcript, [line if tail.endswith(b"\n") else b"\n" + line])

    def _length_held(self, target: Path, leaf: Branch) -> int:
        path, offset = self._archive.path(leaf), 0
        with Source(str(target)) as source:
            for chunk in source.chunks(0, leaf.length):
                if common_length(chunk, self._archive.read(path, offset, offset + len(chunk))) < len(chunk):
                    raise MmwdError(
                        tr(
                            "{target} holds something else, and mmwd never overwrites. Move it away and restore again.",
                            target=target,
                        )
                    )
                offset += len(chunk)
        return offset
