"""Messages and notes as callers see them."""

import re
from collections.abc import Iterable
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple

import msgspec

from mmwd import clock
from mmwd.clients.work.messages import Call, Mark, Message, Prompt, Result
from mmwd.clients.work.records import Overview
from mmwd.memory.index.catalog import ORDINAL_BITS, Place
from mmwd.memory.index.parsing import messages_in
from mmwd.memory.memory import Memory
from mmwd.memory.store.entries import Note
from mmwd.memory.store.frames import BLOCK_BYTES
from mmwd.memory.store.model import Branch, Session
from mmwd.memory.store.notes import Notes
from mmwd.memory.store.passages import passages_of
from mmwd.memory.store.projects.scope import Scope, shows_session

_HIT_ID = re.compile(r"m(\d{1,10})\.(\d{1,8})")
_RUN_BYTES = 16 * BLOCK_BYTES


class Hit(msgspec.Struct, omit_defaults=True):
    id: str
    session: str
    record: str
    client: str
    device: str
    project: str
    role: str
    when: str
    text: str
    title: str = ""  # Of its session; a search gives it.
    author: str = ""  # The colleague whose it is; empty for the caller's own.
    later: bool = False  # Said after the first hit of a search and on the same matter, so it may overturn that.
    tool: str = ""
    kind: str = ""  # Of a call's action, or of a mark.
    arguments: dict[str, Any] | None = None
    outcome: str = ""  # Of a result, and of its call.
    exit_code: int | None = None
    leads_to: str = ""  # The first message of the sub-agent that a call started.
    by_person: bool = False  # They ran that command themselves.
    images: int = 0
    waiting: bool = False  # Typed during a turn, and not seen to be sent.
    undone: bool = False
    copied: bool = False  # It was first said in another session.
    agent: str = ""  # The sub-agent that said it.
    parent: str = ""  # The session that started that sub-agent.
    headless: bool = False  # A script ran that session.
    workspace: str = ""
    fact_key: str = ""
    source_id: str = ""
    stale: bool = False
    hidden: bool = False
    overruled: bool = False
    conflict: list[str] = []


class Source(NamedTuple):
    branch: Branch
    session: Session
    overview: Overview


class Files(NamedTuple):
    """All that is kept of a session. A branch that is not yet indexed has no overview."""

    branches: list[Branch]
    overviews: dict[int, Overview]


def hit_id(message_id: int) -> str:
    return f"m{message_id >> ORDINAL_BITS}.{message_id % (1 << ORDINAL_BITS)}"


def message_id(text: str) -> int | None:
    found = _HIT_ID.fullmatch(text.strip().lower())
    return (int(found[1]) << ORDINAL_BITS) + int(found[2]) if found else None


def excerpt(text: str, limit: int) -> str:
    """Its start, on one line."""
    line = " ".join(text[: 4 * limit].split())
    return line if len(line) <= limit and len(text) <= 4 * limit else f"{line[: limit - 1].rstrip()}…"


def agent_name(branch: Branch) -> str:
    return branch.name.rpartition("/")[2].removesuffix(".jsonl") or branch.session


def _runs(places: list[Place]) -> Iterable[list[Place]]:
    """Of places in one branch that are so near each other that no frame is unpacked in vain."""
    run = places[:1]
    for place in places[1:]:
        if place.start - run[-1].start - run[-1].size > BLOCK_BYTES // 2 or place.start - run[0].start > _RUN_BYTES:
            yield run
            run = []
        run.append(place)
    yield run


class Viewer:
    """Looks each thing up once. It serves one question, and is then thrown away."""

    def __init__(self, memory: Memory, scope: Scope = None) -> None:
        self.archive, self.index, self._store, self.scope = memory.archive, memory.index, memory.store, scope
        self.notes, self.projects = Notes(memory.store, scope), memory.store.projects()
        self.devices = self.archive.device_names()
        self._sources: dict[int, Source | None] = {}
        self._files: dict[tuple[str, str], Files] = {}

    @cached_property
    def _tainted(self) -> set[int]:
        return set(self.index.catalog.tainted())

    def is_forgotten(self, place: Place) -> bool:
        """For a fork's copy that has yet to be blanked."""
        return place.branch in self._tainted and place.origin in self._store.forgotten().origins

    def source(self, branch_id: int) -> Source | None:
        """None for what is out of scope, or was forgotten and has not yet left the index."""
        if branch_id not in self._sources:
            self.look_up([branch_id])
        return self._sources[branch_id]

    def look_up(self, branch_ids: Iterable[int]) -> None:
        """Many sources cost hardly more than one."""
        if not (ids := list(set(branch_ids) - self._sources.keys())):
            return
        self._sources |= dict.fromkeys(ids)
        branches, overviews = self.archive.branches_numbered(ids), self.index.catalog.overviews(ids)
        sessions = self.archive.sessions_named(branch.session for branch in branches)
        for branch in branches:
            if (session := sessions.get((branch.client, branch.session))) and shows_session(self.scope, session):
                self._sources[branch.id] = Source(branch, session, overviews.get(branch.id) or Overview())

    def session(self, client: str, id: str) -> Session | None:
        found = self.archive.session(client, id)
        return found if found and shows_session(self.scope, found) else None

    def files_of(self, session: Session) -> Files:
        if session.key not in self._files:
            self.look_up_files([session])
        return self._files[session.key]

    def look_up_files(self, sessions: Iterable[Session]) -> None:
        wanted = {each.key: each for each in sessions if each.key not in self._files}
        self._files |= {key: Files([], {}) for key in wanted}
        branches = self.archive.branches_named({id for _, id in wanted})
        overviews = self.index.catalog.overviews([each.id for each in branches])
        for branch in sorted(branches, key=lambda each: each.id):
            if session := wanted.get((branch.client, branch.session)):
                files, overview = self._files[session.key], overviews.get(branch.id)
                files.branches.append(branch)
                files.overviews.update({branch.id: overview} if overview else {})
                if shows_session(self.scope, session):
                    self._sources[branch.id] = Source(branch, session, overview or Overview())

    def read(self, places: Iterable[Place]) -> dict[int, Message]:
        """By id. What is out of scope or gone is left out."""
        found, ordered = {}, sorted(set(places))
        self.look_up(place.branch for place in ordered)
        for branch_id, group in groupby(ordered, lambda place: place.branch):
            if not (source := self.source(branch_id)):
                continue
            path = self.archive.path(source.branch)
            for run in _runs(list(group)):
                data = self.archive.read(path, run[0].start, run[-1].start + run[-1].size)
                for (start, size), parts in groupby(run, lambda place: (place.start - run[0].start, place.size)):  # noqa: B023
                    messages = messages_in(source.branch.stream, data[start : start + size])
                    for place in (each for each in parts if each.part < len(messages)):
                        message = found[place.id] = messages[place.part]
                        message.role, message.is_copy, message.is_aside = (
                            place.role,
                            bool(place.is_copy),
                            bool(place.is_aside),
                        )
        return found

    def message(self, place: Place) -> Hit | None:
        if not place.size:  # No line of a transcript: a passage of the item that was change number `start`.
            note = self.notes.at(place.start)
            return self._passage(note, place.part) if note else None
        message = self.read([place]).get(place.id)
        return self.hit(place, message) if message else None

    def hit(self, place: Place, message: Message) -> Hit:
        """Of a message that `read` gave."""
        source = self.source(place.branch)
        assert source is not None
        branch, session, overview = source
        hit = Hit(
            id=hit_id(place.id),
            session=branch.session,
            record=message.record or f"{branch.name or 'byte'}:{place.start}",
            client=branch.client,
            device=self.devices.get(branch.device, branch.device),
            project=self.projects.label_of(session),
            role=place.role,
            when=clock.to_iso(place.when),
            text=message.text,
            copied=message.is_copy,
        )
        match message:
            case Call():
                hit.tool, hit.kind, hit.by_person = message.tool, message.action.kind, message.is_by_person
            case Result() if message.call:
                hit.outcome, hit.exit_code = message.outcome, message.exit_code
            case Mark():
                hit.kind = message.kind
            case Prompt():
                hit.images, hit.waiting = message.images, message.timing == "waiting"
        if overview.is_agent or message.is_aside:
            hit.agent, hit.parent = agent_name(branch), (overview.is_agent and overview.parent) or branch.session
        else:
            hit.headless = overview.is_headless
        return hit

    def _passage(self, note: Note, number: int) -> Hit:
        passage = passages_of(note)[number]
        return msgspec.structs.replace(self.note(note), id=passage.id, role="user", text=passage.text)

    def note(self, note: Note) -> Hit:
        flags = self.notes.flags(note)
        return Hit(
            id=note.id,
            session=note.session,
            record=note.id,
            client=note.client,
            device=self.devices.get(note.device, note.device),
            project=self.projects.label(note.folder),
            role="note",
            when=clock.to_iso(note.created),
            text=note.text,
            workspace=note.workspace,
            fact_key=note.fact_key,
            source_id=note.source_id,
            stale="stale" in flags,
            hidden="hidden" in flags,
            overruled="overruled" in flags,
            conflict=[other.id for other in self.notes.conflicts(note)],
        )
