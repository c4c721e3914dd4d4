"""Say whose session new bytes belong to, and whether they may be kept."""

from collections.abc import Iterable
from pathlib import Path

from mmwd import clock
from mmwd.capture.exclusion import Exclusions, Treatment
from mmwd.capture.projects import project_names
from mmwd.capture.roots import SourceFile
from mmwd.clients import CLIENTS, Stream
from mmwd.masking import mask_text
from mmwd.memory.erasure.forks import tombstones
from mmwd.memory.store.device.cursors import Cursor, Cursors
from mmwd.memory.store.model import Session, Writer, as_label
from mmwd.memory.store.store import ForgottenError, Store


class Admission:
    """Serves one round of work, from any number of threads."""

    def __init__(self, store: Store, device: str, exclusions: Exclusions) -> None:
        self._store, self._device, self._exclusions = store, device, exclusions
        self._cursors = Cursors(store.db)
        self._projects: dict[tuple[str, str], str] = {}
        self.fingerprints = store.fingerprints()

    def describe(
        self, file: SourceFile, cursor: Cursor, folders: Iterable[str], times: tuple[int, int], remote: str = ""
    ) -> tuple[Session, Writer]:
        """`folders` and `times` are those that the new bytes name."""
        self._exclusions = self._exclusions.renewed()  # People exclude projects while the first import runs.
        stream, (first, last) = cursor.stream, times
        client, tree = CLIENTS[stream.client], Path(file.tree.folder)
        known = self._store.archive.session(stream.client, stream.session)
        earlier = [each for other in self._cursors.of_session(stream.session).values() for each in other.folders]
        by_place = not (cursor.offset or file.loose)
        placed = client.folders_by_place(tree, file.relative, self._exclusions.folders()) if by_place else []
        worked_in = [*(known.folders if known else ()), *earlier, *map(self._masked, [*placed, *folders])]
        if not (worked_in or file.loose):
            worked_in = list(map(self._masked, client.folders_nearby(tree, file.relative)))
        project = known.project if known else ""
        if not project:
            where = (next(iter(worked_in), ""), remote)
            if where not in self._projects:
                self._projects[where] = as_label(next(iter(project_names(*where)), ""))
            project = self._projects[where]
        written = min(file.written, clock.LATEST)
        session = Session(
            client=stream.client,
            session=stream.session,
            project=project,
            folders=tuple(dict.fromkeys(worked_in)),  # All of them, since any may be left out later.
            device=self._device,
            started=first or (known.started if known else written),
        )
        return session, Writer(self._device, file.tree.root.folder, min(written, last or written), written)

    def _masked(self, folder: str) -> str:
        return as_label(mask_text(folder, self.fingerprints))

    def refuse_forgotten(self, stream: Stream) -> None:
        if self._store.is_forgotten(stream.client, stream.session):
            raise ForgottenError

    def still_excludes(self, cursor: Cursor) -> bool:
        return cursor.state == "excluded" and self._exclusions.treatment(cursor.folders) == Treatment.EXCLUDED

    def admits(self, cursor: Cursor, session: Session, writer: Writer) -> bool:
        """False for an excluded session, which the cursor then says. Raises ForgottenError."""
        if self._exclusions.treatment(session.folders) == Treatment.EXCLUDED:
            cursor.state, cursor.folders = "excluded", session.folders
            if self._store.archive.session(session.client, session.session):
                self._store.archive.describe_session(session)  # So that what it holds is not uploaded.
            return False
        if cursor.state == "excluded":
            cursor.state, cursor.folders = "appended", ()
        if not cursor.offset and self._store.falls_under_rule(session, writer):
            self._store.add_all(tombstones(self._store.archive, session))
            raise ForgottenError
        return True
