"""Say whose session new bytes belong to, and whether they may be kept."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import msgspec

from mmwd import clock
from mmwd.capture.exclusion import Exclusions, Treatment
from mmwd.capture.identity import birth
from mmwd.capture.projects import locate, normalise_remote, sight
from mmwd.capture.roots import SourceFile
from mmwd.clients import CLIENTS, Stream
from mmwd.masking import mask_text
from mmwd.memory.store.device.cursors import Cursor
from mmwd.memory.store.entries import session_subject
from mmwd.memory.store.model import Folder, Session, Writer, as_label
from mmwd.memory.store.projects.paths import normalised
from mmwd.memory.store.store import ForgottenError, Store


class Stated(NamedTuple):
    """What new bytes say of their session."""

    folders: Sequence[str]
    first: int
    last: int
    remote: str = ""
    destinations: Sequence[str] = ()


class Admission:
    """Serves one round of work, from any number of threads."""

    def __init__(self, store: Store, device: str, exclusions: Exclusions) -> None:
        self._store, self._device, self._exclusions = store, device, exclusions
        self.fingerprints = store.fingerprints()
        self._on_disk = cache(self._look_at)

    def _masked(self, text: str) -> str:
        return as_label(mask_text(text, self.fingerprints))

    def _look_at(self, path: str) -> Folder:
        folder = locate(path, self._device, label=self._masked)
        sight(self._store, folder.checkout)
        return folder

    def _first_folder(self, path: str, remote: str, written: int) -> Folder:
        if not remote or (folder := self._on_disk(path)).checkout.remote == remote:
            return self._on_disk(path)
        folder = locate(path, self._device, stated_remote=remote, at=written, label=self._masked)
        sight(self._store, folder.checkout, is_current=False)
        return folder

    def describe(self, file: SourceFile, cursor: Cursor, stated: Stated) -> tuple[Session, Writer]:
        self._exclusions = self._exclusions.renewed()  # People exclude projects while the first import runs.
        stream, written = cursor.stream, min(file.written, clock.LATEST)
        client, tree = CLIENTS[stream.client], file.base
        known = self._store.archive.session(stream.client, stream.session)
        folders = [*(known.folders if known else ()), *self._exclusions.recorded(stream.client, stream.session)]
        by_place = not (cursor.offset or file.loose)
        paths = [
            *(client.folders_by_place(tree, file.relative, self._exclusions.names()) if by_place else ()),
            *stated.folders,
        ]
        if not (folders or paths or file.loose):
            roots = (each.root for each in self._store.projects().checkouts.values() if each.device == self._device)
            paths = client.folders_nearby(tree, file.relative, [*self._exclusions.names(), *roots])
        # A folder is looked at when a session first names it here. After that it may be another.
        located = {each.path for each in folders if each.checkout.device == self._device}
        for number, path in enumerate(dict.fromkeys(map(normalised, paths))):
            if self._masked(path) not in located:
                folders.append(self._first_folder(path, "" if number else normalise_remote(stated.remote), written))
        for path in stated.destinations:
            folders.append(msgspec.structs.replace(self._on_disk(normalised(path)), is_destination=True))
        is_main_file = not (stream.name or file.session or file.loose or cursor.offset)
        session = Session(
            client=stream.client,
            session=stream.session,
            folders=tuple(dict.fromkeys(folders)),  # All of them, since any may be left out later.
            device=self._device,
            started=stated.first or (known.started if known else written),
            born=min(birth(file.path).time, clock.LATEST) if is_main_file else 0,
        )
        return session, Writer(self._device, file.tree.root.folder, min(written, stated.last or written), written)

    def refuse_forgotten(self, stream: Stream) -> None:
        if self._store.is_forgotten(stream.client, stream.session):
            raise ForgottenError

    def still_excludes(self, cursor: Cursor) -> bool:
        subject = session_subject(cursor.stream.client, cursor.stream.session)
        return cursor.state == "excluded" and self._exclusions.judge(subject, []) == Treatment.EXCLUDED

    def has_lost(self, cursor: Cursor) -> bool:
        """Whether what the cursor stands behind has been erased."""
        return bool(cursor.branch) and self._store.archive.branch(cursor.branch) is None

    def admits(self, cursor: Cursor, session: Session) -> bool:
        """False for an excluded session, which the cursor then says."""
        if self._exclusions.of_session(session) == Treatment.EXCLUDED:
            cursor.state = "excluded"
            if self._store.archive.session(*session.key):
                self._store.describe_session(session)  # So that forgetting that folder takes what is held of it.
            return False
        if cursor.state == "excluded":
            cursor.state = "appended"
        return True
