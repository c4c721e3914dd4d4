"""Routes that add, remove and account for items."""

import os
from collections.abc import Iterator
from typing import get_args

from msgspec import UNSET, Raw

from mmwd import clock
from mmwd.errors import NotFoundError
from mmwd.hub.memory_api import answers, requests
from mmwd.hub.memory_api.facts.claims import EVENT, speaker_of
from mmwd.hub.memory_api.visit import Visit
from mmwd.hub.refusals import RefusalError
from mmwd.memory.store.entries import Note
from mmwd.memory.store.items import Items, Kind, NewItem, Version, fact_of, item_of, key_of, prepare, thread_of
from mmwd.memory.store.model import content_id
from mmwd.memory.store.passages import passages_of
from mmwd.memory.store.store import note_tombstone


def _new_item(given: requests.Item, position: int, idempotency_key: str) -> NewItem:
    made_id = f"it_{content_id(idempotency_key, position) if idempotency_key else os.urandom(12).hex()}"
    offset = given.at.utcoffset() if given.at else None
    return NewItem(
        id=given.id or made_id,
        text=given.text,
        kind=given.kind,
        at=requests.milliseconds(given.at) if given.at else clock.now(),
        zone=int(offset.total_seconds() / 60) if offset else 0,
        expires=requests.milliseconds(given.expires) if given.expires else None,
        session=given.session or "",
        author=given.author_name,
        role=given.role or "",
        title=given.title or "",
        about=given.about or (),
        metadata=given.metadata,
    )


def _store(visit: Visit, new: list[NewItem]) -> list[Note]:
    """All of them or none."""
    storage, account = visit.hub.storage, visit.access.account
    notes = [prepare(each) for each in new]
    with visit.adding():
        stored = [visit.items.add(note, each.expires) for note, each in zip(notes, new, strict=True)]
        has_grown = any(kept.id == note.id for kept, note in zip(stored, notes, strict=True))
        if has_grown and account.max_bytes is not None and storage.used_bytes(account.id) > account.max_bytes:
            raise RefusalError(
                402, f"The plan's {account.max_bytes:,} bytes are used up. Forget items, or ask for more."
            )
    visit.hub.reader.wake()
    return stored


def add(visit: Visit, given: requests.Add) -> answers.Added:
    new = [_new_item(each, position, visit.idempotency_key) for position, each in enumerate(given.items)]
    stored = zip(new, _store(visit, new), strict=True)
    return answers.Added(
        [answers.AddedItem(each.id, note.id, item_of(note).thread, passages_of(note)[0].path) for each, note in stored]
    )


def _doomed_keys(items: Items, given: requests.Forget) -> Iterator[str]:
    yield from map(key_of, given.items or ())
    of_sessions = (thread_of(kind, session) for session in given.sessions or () for kind in get_args(Kind))
    for thread in (*of_sessions, *(given.threads or ())):
        yield from (version.key for version in items.in_thread_ever(thread))
    yield from (version.key for version in map(items.version, given.events or ()) if version)


def forget(visit: Visit, given: requests.Forget) -> answers.Receipt:
    items = visit.items
    with items.store.archive.transaction():
        before = items.counts()
        removed = items.remove(set(_doomed_keys(items, given)), "forgotten")
        tables = {name: answers.Count(before[name], after) for name, after in items.counts().items()}
    if removed:
        visit.record_erasure("forgot", events=len(removed))
    return answers.Receipt(len(removed), tables, sum(version.due is not None for version in removed))


def correct(visit: Visit, given: requests.Correct) -> answers.Corrected:
    items = visit.items
    with visit.adding():
        record = items.note(given.record_id)
        if not (record and record.fact and (source := items.note(record.fact.event))):
            raise NotFoundError(f"There is no fact {given.record_id!r}, or it was retracted already.")
        items.store.add(note_tombstone(record))
        answer = answers.Corrected(record.id, record.text)
        if given.replacement:
            # Dated like its source, so that "yesterday" means in it what it meant there.
            answer.replacement = f"correction-{record.id}"
            new = NewItem(
                id=answer.replacement,
                text=given.replacement,
                kind="note",
                at=source.created,
                zone=item_of(source).zone,
                session=source.session,
                author=speaker_of(source),
            )
            _store(visit, [new])
    visit.record_erasure("corrected")
    return answer


def _event(version: Version, note: Note) -> answers.Event:
    metadata = item_of(note).metadata
    expires = UNSET if version.expires is None else clock.to_iso(version.expires)
    return answers.Event(note.id, clock.to_iso(version.added), note.text, Raw(metadata) if metadata else UNSET, expires)


def versions(visit: Visit, given: requests.Id) -> answers.Life:
    items, key = visit.items, key_of(given.id)
    if removal := items.removal(key):
        at, reason = removal
        return answers.Life(given.id, reason, [answers.Event(reason, clock.to_iso(at), reason=reason)])
    found = {version.event: version for version in items.versions(key)}
    history = [_event(found[note.id], note) for note in items.notes(list(found))]
    return answers.Life(given.id, "live" if history else "unknown", history)


def status(visit: Visit, given: requests.Status) -> answers.Phases:
    answer = answers.Phases({})
    for name in given.ids:
        found = visit.items.current(key_of(name)) or visit.items.version(name)
        answer.phases[name] = "unknown" if found is None else "read" if found.due is None else "landed"
    return answer


def lineage(visit: Visit, given: requests.Id) -> answers.Lineage:
    items = visit.items
    events = [version.event for version in items.versions(key_of(given.id))]
    notes = list(items.notes(events or [given.id]))
    if notes and notes[0].fact:
        facts, passages = notes, list(filter(None, [items.passage(notes[0].fact.source)]))
    else:
        facts = [fact for note in notes for fact in items.facts(note.id)]
        passages = [passage for note in notes for passage in passages_of(note)]
    return answers.Lineage(
        of=given.id,
        events=list(dict.fromkeys(passage.note.id for passage in passages)),
        passages=[answers.Hit.of(passage) for passage in passages],
        records=[answers.Record.of(fact) for fact in facts],
        assertions=[answers.Assertion.of(fact) for fact in facts if fact_of(fact).claim.attribute != EVENT],
    )
