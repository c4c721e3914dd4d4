"""Messages and notes as callers see them."""

import re
from collections.abc import Iterable
from functools import cached_property

import msgspec

from mmwd import clock
from mmwd.clients import Outline
from mmwd.memory.index.catalog import ORDINAL_BITS, Place
from mmwd.memory.index.parsing import messages_in
from mmwd.memory.memory import Memory
from mmwd.memory.store.entries import Note
from mmwd.memory.store.model import Branch, Session
from mmwd.memory.store.notes import Notes
from mmwd.memory.store.passages import passages_of
from mmwd.memory.store.projects.scope import Scope, shows_session

_HIT_ID = re.compile(r"m(\d{1,10})\.(\d{1,8})")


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
    tool: str = ""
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


def hit_id(message_id: int) -> str:
    return f"m{message_id >> ORDINAL_BITS}.{message_id % (1 << ORDINAL_BITS)}"


def message_id(text: str) -> int | None:
    found = _HIT_ID.fullmatch(text.strip().lower())
    return (int(found[1]) << ORDINAL_BITS) + int(found[2]) if found else None


class Viewer:
    """Looks each thing up once. It serves one question, and is then thrown away."""

    def __init__(self, memory: Memory, scope: Scope = None) -> None:
        self.archive, self.index, self._store, self._scope = memory.archive, memory.index, memory.store, scope
        self.notes, self.projects = Notes(memory.store, scope), memory.store.projects()
        self.devices = self.archive.device_names()
        self._sources: dict[int, tuple[Branch, Session, Outline] | None] = {}
        self._run: tuple[int, int, bytes] = (0, 0, b"")

    @cached_property
    def _tainted(self) -> set[int]:
        return set(self.index.catalog.tainted())

    def is_forgotten(self, place: Place) -> bool:
        """For a fork's copy that has yet to be blanked."""
        return place.branch in self._tainted and place.origin in self._store.forgotten().origins

    def source(self, branch_id: int) -> tuple[Branch, Session, Outline] | None:
        """None for what is out of scope, or was forgotten and has not yet left the index."""
        if branch_id not in self._sources:
            self.look_up([branch_id])
        return self._sources[branch_id]

    def look_up(self, branch_ids: Iterable[int]) -> None:
        """Many sources cost hardly more than one."""
        if not (ids := list(set(branch_ids) - self._sources.keys())):
            return
        self._sources |= dict.fromkeys(ids)
        branches, outlines = self.archive.branches_numbered(ids), self.index.catalog.outlines(ids)
        sessions = self.archive.sessions_named(branch.session for branch in branches)
        for branch in branches:
            if (session := sessions.get((branch.client, branch.session))) and shows_session(self._scope, session):
                self._sources[branch.id] = branch, session, outlines.get(branch.id) or Outline()

    def _line(self, branch: Branch, place: Place, ahead: int) -> bytes:
        owner, start, data = self._run
        if owner != branch.id or not start <= place.start <= start + len(data) - place.size:
            start = place.start
            data = self.archive.read(self.archive.path(branch), start, start + place.size + ahead)
            self._run = branch.id, start, data
        return data[place.start - start : place.start - start + place.size]

    def message(self, place: Place, *, read_ahead: int = 0) -> Hit | None:
        if not place.size:  # No line of a transcript: a passage of the item that was change number `start`.
            note = self.notes.at(place.start)
            return self._passage(note, place.part) if note else None
        if not (source := self.source(place.branch)):
            return None
        branch, session, outline = source
        messages = messages_in(branch.stream, self._line(branch, place, read_ahead))
        if place.part >= len(messages):
            return None
        message = messages[place.part]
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
            tool=message.tool,
        )
        if outline.is_agent:
            hit.agent = branch.name.rpartition("/")[2].removesuffix(".jsonl") or branch.session
            hit.parent = outline.parent or branch.session
        else:
            hit.headless = bool(outline.is_headless)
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
