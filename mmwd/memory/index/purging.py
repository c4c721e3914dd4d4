"""Take deleted words off the disk.

tantivy only marks a document as deleted, and drops a segment once all of its documents are. So the survivors of each
segment with a deletion are deleted too, and added again from the archive. The cost follows those segments, not the
index.
"""

from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from typing import NamedTuple

import msgspec
import tantivy

from mmwd.clients.work.copies import mark_in
from mmwd.errors import NotFoundError
from mmwd.memory.index.catalog import Place
from mmwd.memory.index.documents import Indexed, document, indexed_note, indexed_passage, searched
from mmwd.memory.index.index import SCHEMA, Index
from mmwd.memory.index.parsing import found_by, messages_in
from mmwd.memory.index.traits import MINOR, TRAIT_BITS
from mmwd.memory.store.frames import BadFrameError
from mmwd.memory.store.passages import passages_of
from mmwd.memory.store.store import Store

_AT_ONCE = 20_000
_RUN_BYTES = 1 << 20


class _Segment(msgspec.Struct):
    segment_id: str
    max_doc: int
    deletes: object = None


class _Meta(msgspec.Struct):
    segments: list[_Segment]


class Dirty(NamedTuple):
    number: int
    documents: int


def _segments(index: Index) -> list[_Segment]:
    return (
        msgspec.json.decode((index.folder / "terms/meta.json").read_bytes(), type=_Meta).segments
        if index.folder
        else []
    )


def dirty_segments(index: Index) -> list[Dirty]:
    return [Dirty(number, each.max_doc) for number, each in enumerate(_segments(index)) if each.deletes]


def remove_leftovers(index: Index) -> None:
    """The files of dropped segments, which tantivy keeps for as long as any searcher of this process may want them."""
    kept = {each.segment_id.replace("-", "") for each in _segments(index)}
    for file in (index.folder / "terms").iterdir() if index.folder else ():
        if len(segment := file.name.partition(".")[0]) == 32 and segment not in kept:
            file.unlink(missing_ok=True)


def rewrite_dirty(store: Store, index: Index, writer: tantivy.IndexWriter, batch: int) -> Iterator[int]:
    """Gives the bytes read as it goes. No merge may be under way, and the caller commits."""
    index.reload()
    searcher = index.searcher
    for number, documents in dirty_segments(index):
        for first in range(0, documents, _AT_ONCE):
            addresses = [tantivy.DocAddress(number, each) for each in range(first, min(documents, first + _AT_ONCE))]
            among = tantivy.Query.term_set_query(SCHEMA, "id", searcher.fast_field_values("id", addresses))
            # A deleted document's id may live on in another segment, or nowhere.
            alive = [address for _, address in searcher.search(among, 2 * len(addresses), count=False).hits]
            wanted = range(first, first + _AT_ONCE)
            alive = [address for address in alive if address.segment_ord == number and address.doc in wanted]
            marks: list[int] = searcher.fast_field_values("id", alive)  # type: ignore[assignment]
            writer.delete_documents_by_query(tantivy.Query.term_set_query(SCHEMA, "id", [*marks]))
            is_minor = {mark >> TRAIT_BITS: bool(mark & MINOR) for mark in marks}
            for place, (text, tags) in _read_again(store, index, sorted(index.catalog.places(list(is_minor)))):
                writer.add_document(
                    document(place, searched(place.role, text, is_minor=is_minor[place.id]), tags, batch)
                )
                yield place.size


def _read_again(store: Store, index: Index, places: list[Place]) -> Iterator[tuple[Place, Indexed]]:
    """What has left the archive meanwhile is left out."""
    archive = store.archive
    for owner, group in groupby(places, lambda place: place.branch):
        own = list(group)
        if not own[0].size:
            yield from _notes_again(store, own)
        elif branch := archive.branch(owner):
            tags, path, start, data = index.catalog.seen(owner)[1], archive.path(branch), 0, b""
            is_chore = any(each.is_chore for each in index.catalog.overviews([owner]).values())
            for (offset, size), parts in groupby(own, lambda place: (place.start, place.size)):
                with suppress(NotFoundError, BadFrameError):
                    if offset + size > start + len(data):
                        end = min(own[-1].start + own[-1].size, offset + size + _RUN_BYTES)
                        start, data = offset, archive.read(path, offset, end)
                    messages = messages_in(branch.stream, line := data[offset - start : offset - start + size])
                    for place in (each for each in parts if each.part < len(messages)):
                        is_unsought = is_chore or place.is_replaced or (place.is_copy and mark_in(line))
                        yield place, Indexed("" if is_unsought else found_by(messages[place.part]), tags)


def _notes_again(store: Store, places: list[Place]) -> Iterator[tuple[Place, Indexed]]:
    for number, parts in groupby(places, lambda place: place.start or place.branch):
        if note := store.ledger.notes_at([number]).get(number):
            passages = passages_of(note) if note.item else []
            for place in parts:
                yield place, indexed_passage(note.item, passages[place.part]) if note.item else indexed_note(note)
