"""Put a session's files where its client looks for them, never over different content."""

import os
from collections.abc import Iterable
from pathlib import Path

import msgspec

from mmwd.capture.read.source import Source
from mmwd.capture.roots import Root
from mmwd.clients import CLIENTS, Stream
from mmwd.clients.base import LISTING
from mmwd.clients.work.records import Overview
from mmwd.errors import MmwdError, NotFoundError
from mmwd.files import write_atomically
from mmwd.memory.browse.views import Viewer
from mmwd.memory.browse.work.versions import Part, Version, base_among, file_key, version_numbered, versions_of
from mmwd.memory.memory import Memory
from mmwd.memory.repair.losses import Loss
from mmwd.memory.store.device.cursors import Cursor, Cursors
from mmwd.memory.store.graft import common_length
from mmwd.memory.store.model import Branch, Session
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
    copy_of: str = ""  # The session that it was written from, if it is a new one.
    losses: list[Loss] = []


class Restorer:
    def __init__(self, memory: Memory, root: Root, folder: str) -> None:
        self._viewer, self._archive, self._root, self._folder = Viewer(memory), memory.archive, root, folder
        self._client = CLIENTS[root.client]
        self._cursors = Cursors(memory.store.db)
        self._files: list[str] = []
        self._remarks: list[str] = []

    def restore(self, session: Session, version: int | None) -> Restored:
        """Every local file must have been captured first: its cursor tells which version it holds."""
        if not (versions := self._versions(session)):
            raise NotFoundError(tr("Only side files of that session are kept, so it cannot be resumed."))
        parts = self._choose(session, versions) if version is None else version_numbered(versions, version)
        self._client.prepare(Path(self._root.folder), self._folder)
        if self._client.needs_parent:
            self._bring_ancestors(parts[0])
        transcript = self._put_import(session, parts[0]) if self._client.is_converted else self._put_all(session, parts)
        self._put_side_files(session)
        leaf = parts[-1].leaf
        device = self._archive.device_names().get(leaf.device, leaf.device)
        command = self._client.command_after_restore(session.session, self._folder, str(transcript))
        return Restored(
            session=session.session,
            client=session.client,
            device=device,
            folder=self._folder,
            command=command,
            files=self._files,
            branches=len(versions),
            remarks=self._remarks,
        )

    def _versions(self, session: Session, name: str = "") -> list[Version]:
        return versions_of(*self._viewer.files_of(session), name)

    def _local(self, session: Session, part: Part) -> dict[str, Cursor]:
        """This machine's copies of that file."""
        overviews, here = self._viewer.files_of(session).overviews, f"{self._root.folder}/"
        return {
            path: cursor
            for path, cursor in self._cursors.of_session(session.session).items()
            if path.startswith(here) and (self._client.has_database or os.path.exists(path))
            if (cursor.stream == part.leaf.stream or part.overview.is_sequel)
            and file_key(overviews.get(cursor.branch) or Overview()) == file_key(part.overview)
        }

    def _continues_local(self, session: Session, part: Part) -> bool:
        tree, cursors = self._archive.tree(part.leaf.stream), self._local(session, part).values()
        return all(tree.leads_through(part.leaf, each.position) for each in cursors if each.stream == part.leaf.stream)

    def _choose(self, session: Session, versions: list[Version]) -> Version:
        """The latest version that continues the files on this machine."""
        fitting = (parts for parts in versions if all(self._continues_local(session, part) for part in parts))
        chosen = next(fitting, versions[0])
        if chosen is not versions[0] and not chosen[0].leaf.name:
            self._remarks.append(
                tr(
                    "This machine's copy went its own way, and was kept. For the other branch, move that copy "
                    "away or delete it in the client (it is archived), and restore again."
                )
            )
        return chosen

    def _bring_ancestors(self, child: Part) -> None:
        seen = {child.leaf.session}
        while child.overview.parent and not child.overview.copy_of:
            parent = self._archive.session(child.leaf.client, child.overview.parent)
            if not (parent and (versions := self._versions(parent))):
                self._remarks.append(
                    tr("Its parent {parent} is not kept here; the client may need it.", parent=child.overview.parent)
                )
                return
            if parent.session in seen:
                return
            seen.add(parent.session)
            forked_on = [parts for parts in versions if parts[-1].leaf.device == child.leaf.device]
            parts = (
                forked_on[0]
                if forked_on and not self._local(parent, forked_on[0][0])
                else self._choose(parent, versions)
            )
            self._put_all(parent, parts, child.overview)
            child = parts[0]

    def _put_all(self, session: Session, parts: Version, fork: Overview | None = None) -> Path:
        """A file that was stored without its name gets the one by which later files know it."""
        later = [(parts, fork)] if fork else []
        later += [(parts[:at], part.overview) for at, part in enumerate(parts)]
        ids = {base_among(before, each): each.base.file for before, each in later if each.base}
        for at, part in enumerate(parts):
            stream = part.leaf.stream
            if part.overview.is_sequel and not self._client.owns(stream):
                stream = Stream(
                    *session.key, self._client.sequel_name(session.session, part.overview.opened, ids.get(at, ""))
                )
            target = self._put(session, part, stream)
        for path, data in self._client.companions(target, session.session, self._folder).items():
            if not path.exists():
                write_atomically(path, [data])
        return target

    def _put_side_files(self, session: Session) -> None:
        branches, overviews = self._viewer.files_of(session)
        names = {each.name for each in branches if not (each.id in overviews and overviews[each.id].is_sequel)}
        for name in sorted(names - {"", LISTING}):
            if not self._client.owns(stream := Stream(*session.key, name)):
                self._remarks.append(tr("{name} is no file of a session, and was not restored.", name=name))
                continue
            try:
                self._put(session, self._choose(session, self._versions(session, name))[0], stream)
            except MmwdError:
                self._remarks.append(tr("{name} differs here, and was left as it is.", name=name))

    def _place(self, session: Session, stream: Stream) -> Path:
        return self._client.place(Path(self._root.folder), stream, self._folder, session.started)

    def _put_import(self, session: Session, part: Part) -> Path:
        """A database is left to its client, which imports the file. It adds rows and replaces none."""
        if not self._continues_local(session, part):
            raise MmwdError(
                tr(
                    "{title} holds another branch of that session, and an import would mix the two. Delete the "
                    "session there (it is archived) and restore again.",
                    title=self._client.title,
                )
            )
        lines = b"".join(self._archive.chunks(part.path)).split(b"\n")
        documents = self._client.documents(Path(self._root.folder), session.session, self._folder, lines)
        for target, data in reversed(documents.items()):  # The first is the one that the client acts on.
            target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_atomically(target, [data])
        self._files += map(str, documents)
        return next(iter(documents))

    def _put(self, session: Session, part: Part, stream: Stream) -> Path:
        target, leaf, path = self._place(session, stream), part.leaf, part.path
        existing = [Path(path) for path in self._local(session, part) if not self._client.holds_rows(path)]
        if self._client.files_by_folder:
            existing = [path for path in existing if path.parent == target.parent]
        if existing and target not in existing:
            target = existing[0]
        if remark := self._client.remark_on(target, session.session):
            self._remarks.append(remark)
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
