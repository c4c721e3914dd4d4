"""Put a session's files where its client looks for them, never over different content."""

import os
from pathlib import Path

import msgspec

from mmwd.capture.cursors import Cursors
from mmwd.capture.roots import Root
from mmwd.capture.source import Source
from mmwd.clients import CLIENTS, Stream
from mmwd.errors import MmwdError, NotFoundError
from mmwd.files import write_atomically
from mmwd.memory.graft import common_length
from mmwd.memory.memory import Memory
from mmwd.memory.model import Branch, Position, Session, Tree
from mmwd.memory.sessions import version_of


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
            raise NotFoundError("Only side files of that session are kept, so it cannot be resumed.")
        leaf = self._choose(tree, version)
        self._bring_ancestors(leaf)
        self._put(session, leaf)
        for name in sorted({branch.name for branch in self._archive.branches_of(session)} - {""}):
            try:
                self._put(
                    session, self._choose(self._archive.tree(Stream(session.client, session.session, name)), None)
                )
            except MmwdError:
                self._remarks.append(f"{name} differs here, and was left as it is.")
        device = self._archive.device_names().get(leaf.device, leaf.device)
        command = self._client.resume_command(session.session, self._folder)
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
            if c.stream == stream and path.startswith(here) and os.path.exists(path)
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
                "This machine's file went its own way, and was kept. For the other branch, move that file "
                "away (it is archived) and restore again."
            )
        return chosen

    def _bring_ancestors(self, leaf: Branch) -> None:
        """A Codex fork holds no history of its own: it points into its parent's file."""
        seen = {leaf.session}
        while (outline := self._memory.index.catalog.outlines([leaf.id]).get(leaf.id)) and outline.parent:
            parent = self._archive.session(leaf.client, outline.parent)
            if parent is None:
                self._remarks.append(f"Its parent {outline.parent} is not kept here; the client may need it.")
            if parent is None or parent.session in seen:
                return
            seen.add(parent.session)
            tree = self._archive.tree(Stream(parent.client, parent.session))
            forked_on = [each for each in tree.leaves() if each.device == leaf.device]
            leaf = forked_on[0] if forked_on and not self._local(forked_on[0].stream) else self._choose(tree, None)
            self._put(parent, leaf)

    def _put(self, session: Session, leaf: Branch) -> None:
        target = self._client.place(Path(self._root.folder), leaf.stream, self._folder, session.started)
        existing = [Path(path) for path in self._local(leaf.stream)]
        if existing and not (self._client.files_by_folder and target not in existing):
            target = target if target in existing else existing[0]
        if "archived_sessions" in target.parts[-2:]:
            self._remarks.append(f"It is archived here. First run: codex unarchive {session.session}")
        path = self._archive.path(leaf)
        if not target.exists():
            target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_atomically(target, self._archive.chunks(path))
        elif (held := self._length_held(target, leaf)) < leaf.length:
            if target.suffix == ".zst":
                raise MmwdError(f"{target} is compressed and behind. Move it away (it is archived) and restore again.")
            # Appended, so that this machine's own lines keep their secrets and an open client keeps its file.
            with target.open("ab") as file:
                file.writelines(self._archive.chunks(path, held))
                file.flush()
                os.fsync(file.fileno())
        os.utime(target)  # Claude Code deletes files by their age.
        self._files.append(str(target))

    def _length_held(self, target: Path, leaf: Branch) -> int:
        path, offset = self._archive.path(leaf), 0
        with Source(str(target)) as source:
            for chunk in source.chunks(0, leaf.length):
                if common_length(chunk, self._archive.read(path, offset, offset + len(chunk))) < len(chunk):
                    raise MmwdError(
                        f"{target} holds something else, and mmwd never overwrites. Move it away and restore again."
                    )
                offset += len(chunk)
        return offset
