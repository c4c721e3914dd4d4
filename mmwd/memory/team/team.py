"""One's own memory together with what colleagues share. The shim, the commands, the pages and the hub all ask here."""

import heapq
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple, Protocol, TypeVar

import msgspec

from mmwd.clients import Stream
from mmwd.errors import MmwdError, NotFoundError, UsageError
from mmwd.memory.browse import reading
from mmwd.memory.browse.filters import Filters
from mmwd.memory.browse.sessions import Summary
from mmwd.memory.browse.standing import Standing
from mmwd.memory.browse.views import Hit, Viewer, message_id
from mmwd.memory.browse.work.blame import Blame, Target, blame
from mmwd.memory.browse.work.files import in_checkout
from mmwd.memory.browse.work.outline import Outline, outline
from mmwd.memory.memory import Memory
from mmwd.memory.search.search import search
from mmwd.memory.store.entries import Note
from mmwd.memory.store.frames import BLOCK_BYTES, cut
from mmwd.memory.store.ledger import topic_of
from mmwd.memory.store.model import Folder, Position, Session, Writer, as_label, pulled_from
from mmwd.memory.store.notes import MAX_RIVALS
from mmwd.memory.store.projects.extent import called, common_names
from mmwd.memory.store.projects.grouping import Projects
from mmwd.memory.store.projects.scope import Scope
from mmwd.memory.store.sql.schema import ARCHIVE
from mmwd.memory.store.sql.sqlite import Sqlite
from mmwd.memory.store.store import Store
from mmwd.memory.team import questions
from mmwd.memory.team.merging import merged
from mmwd.memory.team.questions import Ask, Reply, split_id
from mmwd.texts import tr

T = TypeVar("T")
_MOST = 1000


class Colleagues(Protocol):
    def ask(self, ask: Ask, kind: type[T]) -> Callable[[], Reply[T]]:
        """Begins to ask, and gives the way to wait for the reply. That raises MmwdError if none comes."""


class Borrowed(NamedTuple):
    """A colleague's session, in a memory that is thrown away."""

    memory: Memory
    session: Session
    author: str


class News(NamedTuple):
    notes: list[Hit]
    work: list[Standing]


class Team:
    """It serves one request. With no colleagues it gives the local answers."""

    def __init__(
        self,
        colleagues: Colleagues | None = None,
        shared: frozenset[str] = frozenset(),
        here: frozenset[str] = frozenset(),
        *,
        may_roam: bool = False,
    ) -> None:
        """Both sets hold common names: of all that colleagues share, and of the asker's project."""
        self._colleagues, self._here = colleagues, here & shared
        self.shared = shared if may_roam else self._here
        self.remarks: list[str] = []  # What the answers lack.
        self._conflicts: dict[str, list[str]] = {}

    def names(self, projects: Projects, project: str = "") -> frozenset[str]:
        """The shared projects that a question is about. With none, it does not leave this machine."""
        if not (project and self.shared):
            return self._here
        own = {name for each in projects.named(project, exact=True) for name in common_names(projects, each)}
        return self.shared & own or called(self.shared, project)

    def _begin(self, names: frozenset[str], question: Any, kind: type[T]) -> Callable[[], list[T]]:
        if not (names and self._colleagues):
            return list
        wait = self._colleagues.ask(Ask(sorted(names), question), kind)

        def finish() -> list[T]:
            try:
                reply = wait()
            except MmwdError as error:
                self._remark(tr("Colleagues' work is missing from this answer. {cause}", cause=error))
                return []
            self._note(reply)
            return reply.found

        return finish

    def _remark(self, text: str) -> None:
        self.remarks += [] if text in self.remarks else [text]

    def _note(self, reply: Reply[Any]) -> None:
        self._conflicts |= reply.conflicts
        if reply.missing:
            said = tr(
                "The hub has not yet read all the work of {names}. Ask again shortly.", names=", ".join(reply.missing)
            )
            self._remark(said)

    def _by_id(self, own: Callable[[], T], question: Callable[[], Any], wanted: str, kind: type[T]) -> T:
        """One's own first, unless the id names its author."""
        author, id = split_id(wanted)
        try:
            return own()
        except NotFoundError as error:
            if not (id and self.shared and self._colleagues) or (message_id(id) is not None and not author):
                raise
            missing = error
        try:
            reply = self._colleagues.ask(Ask(sorted(self.shared), question()), kind)()
        except MmwdError as error:
            raise MmwdError(tr("{id} may be a colleague's. {cause}", id=wanted.strip(), cause=error)) from error
        self._note(reply)
        if reply.error:
            raise UsageError(reply.error)
        if not reply.found:
            raise NotFoundError(" ".join([str(missing), *self.remarks]))
        return reply.found[0]

    def marked(self, hit: Hit) -> Hit:
        """An own note, with the colleagues' notes that disagree with it, as far as the replies so far have told."""
        hit.conflict = list(dict.fromkeys([*self._conflicts.get(hit.id, ()), *hit.conflict]))
        return hit

    def with_conflicts(self, notes: list[Hit]) -> list[Hit]:
        """Own notes of any projects, each marked with the colleagues' notes that disagree with it."""
        if any(each.fact_key for each in notes):
            self._begin(self.shared, questions.StandingNotes(0), Hit)()
        return list(map(self.marked, notes))

    def search(
        self,
        memory: Memory,
        text: str,
        filters: Filters,
        limit: int = 10,
        scope: Scope = None,
        asker: str = "",
        here: frozenset[str] = frozenset(),
    ) -> list[Hit]:
        projects = memory.store.projects()
        question = questions.Search(_whole(text), _for_colleagues(projects, filters), min(limit, _MOST))
        theirs = self._begin(self.names(projects, filters.project), question, Hit)
        try:
            own = search(memory, text, filters, limit, scope, asker, here)
        except NotFoundError:  # The session that it is to keep to may be a colleague's.
            if hits := theirs():
                return hits
            raise
        return list(map(self.marked, merged(text, [own, theirs()], limit)))

    def with_sessions(
        self, own: Iterable[Summary], projects: Projects, filters: Filters, limit: int | None, *, folds: bool
    ) -> list[Summary]:
        """The latest first. Colleagues' sessions join only a list that names them or their project."""
        question = questions.Listed(_for_colleagues(projects, filters), min(limit or _MOST, _MOST), folds)
        names = self.names(projects, filters.project)
        try:
            own = list(islice(own, limit))
        except NotFoundError:  # The session that it is to keep to may be a colleague's.
            if theirs := self._begin(names, question, Summary)():
                return theirs
            raise
        theirs = self._begin(names, question, Summary)() if filters.project else []
        return list(islice(heapq.merge(own, theirs, key=lambda each: each.updated, reverse=True), limit))

    @property
    def is_elsewhere(self) -> bool:
        """Whether colleagues share projects, but not the asker's."""
        return bool(self.shared and not self._here)

    def page(self, viewer: Viewer, wanted: str, **options: Any) -> reading.Page:
        return self._by_id(
            lambda: reading.page(viewer, wanted, **options),
            lambda: questions.Read(wanted, **options),
            wanted,
            reading.Page,
        )

    def outline(
        self, viewer: Viewer, wanted: str, version: int = 1, start: int = 1, count: int | None = None
    ) -> Outline:
        return self._by_id(
            lambda: outline(reading.locate(viewer, wanted, version).conversation, start, count),
            lambda: questions.Skim(wanted, version, start, count),
            wanted,
            Outline,
        )

    def blame(self, viewer: Viewer, target: Target, limit: int | None = None) -> Blame:
        names = self._here
        if target.here:  # The file may lie in another project than the asker does.
            projects = viewer.projects.including(target.here.checkout)
            names = self.shared & common_names(projects, projects.of(target.here.checkout))
        path, is_from_root = _portable(viewer.projects, target.path, target.here)
        question = questions.Changed(path, target.line, _whole(target.text), is_from_root, min(limit or _MOST, _MOST))
        theirs = self._begin(names, question, Blame)
        every = [blame(viewer, target, limit), *theirs()]
        if len(every) == 1:
            return every[0]
        changes = sorted((change for each in every for change in each.changes), key=lambda c: c.when, reverse=True)
        more = sum(each.more for each in every) + len(changes) - len(changes[:limit])
        return msgspec.structs.replace(every[0], changes=changes[:limit], more=more)

    def news(self, notes: int, sessions: int) -> News:
        """Colleagues' newest notes and latest sessions in the asker's project."""
        saved = self._begin(self._here, questions.StandingNotes(notes), Hit)
        done = self._begin(self._here, questions.Latest(sessions), Standing)
        return News(saved(), done())

    def recent(self, projects: Projects, project: str, limit: int) -> list[Standing]:
        """Colleagues' alone."""
        return self._begin(self.names(projects, project), questions.Latest(limit), Standing)()

    def rivals(self, projects: Projects, note: Note) -> list[Hit]:
        """Colleagues' notes that disagree with one's own."""
        if not (note.fact_key and note.folder):
            return []
        names = self.shared & common_names(projects, projects.of(note.folder.checkout))
        found = self._begin(names, questions.StandingNotes(MAX_RIVALS, topic_of(note)), Hit)()
        return [each for each in found if each.text != note.text]

    def versions(self, wanted: str) -> list[Hit]:
        """A colleague's note, followed by its other versions. Empty for any other id."""
        is_note = split_id(wanted)[1].lower().startswith("n-")
        return self._begin(self.shared, questions.Versions(wanted), Hit)() if is_note else []

    def borrow(self, wanted: str) -> Borrowed | None:
        """None if no colleague shares a session of that id."""
        with suppress(NotFoundError):
            part = self._copied(wanted, Position())
            store, ends = Store(Sqlite(None, {"archive": ARCHIVE}), "borrowed"), dict[int, int]()
            while True:
                for run in part.runs:
                    at = Position(ends.get(run.branch) or ends.get(run.parent, 0), run.offset)
                    writer = Writer(run.device, pulled_from(part.author), run.updated, run.written)
                    stream = Stream(*part.about.key, run.name)
                    ends[run.branch] = store.add_bytes(
                        part.about, stream, at, cut(run.data, BLOCK_BYTES), writer
                    ).branch
                if not part.more:
                    break
                last = part.runs[-1]
                part = self._copied(
                    f"{part.author}:{part.session}", Position(last.branch, last.offset + len(last.data))
                )
            memory = Memory(store, None)
            memory.catch_up()
            memory.rest()
            return Borrowed(memory, part.about, part.author)
        return None

    def _copied(self, wanted: str, after: Position) -> questions.Copied:
        def not_own() -> questions.Copied:
            raise NotFoundError

        return self._by_id(not_own, lambda: questions.Copy(wanted, *after), wanted, questions.Copied)


def _for_colleagues(projects: Projects, filters: Filters) -> Filters:
    author, session = split_id(filters.session)
    asked = Filters(**{name: _whole(getattr(filters, name)) for name in Filters.__struct_fields__})
    asked.project, asked.file = "", _portable(projects, filters.file)[0]
    asked.session = session if author else asked.session
    return asked


def _whole(text: str) -> str:
    return as_label(text[: questions.MAX_TEXT])


def _portable(projects: Projects, path: str, here: Folder | None = None) -> tuple[str, bool]:
    """A path as it is in every checkout, and whether it then starts at the root."""
    folders = (
        (here,) if here else tuple(Folder(each.root, each) for each in projects.checkouts.values() if each.identity)
    )
    found = in_checkout(path, folders) if path.startswith("/") else None
    return _whole(found.path if found else path), bool(found)
