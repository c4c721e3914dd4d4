"""Mask parts of a note that is already stored."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from mmwd.masking import Fingerprint, Masker, find_fingerprints
from mmwd.memory.store.entries import Note, NoteField, NoteRedaction, Ranges
from mmwd.memory.store.model import Mask, content_id
from mmwd.memory.store.secrets.masks import REDACTED, Masks
from mmwd.memory.store.secrets.redaction import starred

_OWN: tuple[NoteField, ...] = ("text", "fact_key", "source_id", "source_hash", "workspace")


def _fields(note: Note) -> dict[NoteField, bytes]:
    texts = {name: getattr(note, name) for name in _OWN}
    if note.item:
        texts["title"], texts["metadata"] = note.item.title, note.item.metadata
    if note.fact:
        texts["value"] = note.fact.claim.value
    return {name: text.encode() for name, text in texts.items() if text}


def _with(note: Note, changed: dict[NoteField, str]) -> Note:
    own: dict[str, Any] = {name: text for name, text in changed.items() if name in _OWN}
    if note.item:
        title, metadata = changed.get("title", note.item.title), changed.get("metadata", note.item.metadata)
        own["item"] = replace(note.item, title=title, metadata=metadata)
    if note.fact and "value" in changed:
        own["fact"] = replace(note.fact, claim=replace(note.fact.claim, value=changed["value"]))
    return replace(note, **own)


def find_named(note: Note, fingerprints: Sequence[Fingerprint]) -> NoteRedaction | None:
    found = {
        name: find_fingerprints(text, fingerprints, is_json=name == "metadata") for name, text in _fields(note).items()
    }
    ranges = {name: each for name, each in found.items() if each}
    return NoteRedaction(content_id(note.id, ranges), note.id, ranges) if ranges else None


def find_missed(note: Note, masks: Masks) -> NoteRedaction | None:
    """What today's rules find in a note that older ones masked."""
    ranges: dict[NoteField, Ranges] = {}
    described: list[Mask] = []
    for name, text in _fields(note).items():
        masker = Masker(is_json=name == "metadata")
        masker.feed(text)
        masker.finish()
        if found := [each for each in masker.found if text[each.start : each.end].strip(b"*")]:
            ranges[name] = [(each.start, each.end) for each in found]
            described += masks.of_found(found)
    return NoteRedaction(content_id(note.id, ranges), note.id, ranges, tuple(described)) if described else None


def apply(note: Note, redaction: NoteRedaction, masks: Masks) -> tuple[Note, set[bytes]]:
    """Gives the bytes that this removed too."""
    removed, changed, fields = set(), {}, _fields(note)
    for name, ranges in redaction.ranges.items():
        text = fields.get(name, b"")
        removed |= {text[start:end] for start, end in ranges if text[start:end].strip(b"*\r\n")}
        changed[name] = starred(text, ranges).decode("utf-8", "replace")
    named = (Mask(0, len(each), REDACTED, masks.tag(len(each))) for each in sorted(removed))
    return replace(_with(note, changed), masks=(*note.masks, *(redaction.masks or named))) if removed else note, removed
