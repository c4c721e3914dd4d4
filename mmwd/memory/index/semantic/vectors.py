"""The vectors of a memory's prose and notes: kept in step with the index, and searched by brute force."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np

from mmwd.clients.work.records import digest
from mmwd.errors import NotFoundError
from mmwd.memory.index.catalog import Catalog, Place
from mmwd.memory.index.parsing import messages_in
from mmwd.memory.index.semantic.embedder import Embedder
from mmwd.memory.store.notes import Notes
from mmwd.memory.store.sql.sqlite import Sqlite
from mmwd.memory.store.store import Store

_SCHEMA = "CREATE TABLE vectors (id INTEGER PRIMARY KEY, digest INTEGER NOT NULL, vector BLOB NOT NULL)"
_BATCH = 64
_BLOCK_ROWS = 1024  # Widened to floats one block at a time, which stays in the cache.
_SCALE = 400  # No part of a unit vector of this length comes near 127 / 400, so a byte holds each.


class Vectors:
    def __init__(self, store: Store, folder: Path) -> None:
        self._store, self._embedder = store, Embedder(folder)
        self._db = Sqlite(folder / "vectors.db", {"vectors": [_SCHEMA]}, durable=False)
        self._blocks: list[tuple[list[int], np.ndarray]] = []
        self._done: set[int] = set()
        self._erasures = -1

    def nearest(self, text: str, count: int) -> dict[int, float]:
        blocks = list(self._blocks)
        if not blocks:
            return {}
        query = self._embedder.embed([text])[0] / _SCALE
        ids = [message for messages, _ in blocks for message in messages]
        nearness = np.concatenate([matrix.astype(np.float32) @ query for _, matrix in blocks])
        best = np.argpartition(-nearness, min(count, len(ids) - 1))[:count]
        return {ids[at]: float(nearness[at]) for at in best}

    def catch_up(self, catalog_path: Path) -> Iterator[int]:
        """Gives how many messages are left, after each batch."""
        catalog = Catalog(catalog_path)
        with closing(catalog.db):
            yield from self._follow(catalog)

    def _follow(self, catalog: Catalog) -> Iterator[int]:
        erasures, wanted = catalog.progress().dropped, catalog.spoken()
        if is_new := erasures != self._erasures:
            self._erasures, self._blocks, self._done = erasures, [], set()
            gone = {row[0] for row in self._db.rows("SELECT id FROM vectors")}.difference(wanted)
            self._db.run_many("DELETE FROM vectors WHERE id = ?", [(message,) for message in gone])
            self._db.drop_log()
        missing = [message for message in wanted if message not in self._done]
        for start in range(0, len(missing), _BATCH):
            self._add(catalog.places(missing[start : start + _BATCH]))
            yield max(1, len(missing) - start - _BATCH)
        if is_new:
            self._db.drop_log()  # Of the vectors of text that was redacted.
        yield 0

    def _text(self, place: Place) -> str:
        archive = self._store.archive
        if place.role == "note":
            note = Notes(self._store).at(place.branch)
            return note.text if note else ""
        try:
            if branch := archive.branch(place.branch):
                line = archive.read(archive.path(branch), place.start, place.start + place.size)
                return "".join(each.text for each in messages_in(branch.stream, line)[place.part : place.part + 1])
        except NotFoundError:
            pass  # Forgotten meanwhile.
        return ""

    def _add(self, places: list[Place]) -> None:
        vectors, fresh = {}, []
        for place in places:
            if text := self._text(place):
                vector = self._db.value(
                    "SELECT vector FROM vectors WHERE id = ? AND digest = ?", place.id, digest(text)
                )
                if vector is None:
                    vector = (
                        np.clip(np.rint(self._embedder.embed([text])[0] * _SCALE), -127, 127).astype(np.int8).tobytes()
                    )
                    fresh.append((place.id, digest(text), vector))
                vectors[place.id] = np.frombuffer(vector, np.int8)
        self._db.run_many("INSERT OR REPLACE INTO vectors VALUES (?, ?, ?)", fresh)
        self._done.update(place.id for place in places)
        if vectors:
            ids, matrix = list(vectors), np.stack(list(vectors.values()))
            is_small = bool(self._blocks) and len(self._blocks[-1][0]) < _BLOCK_ROWS
            if is_small:
                ids, matrix = self._blocks[-1][0] + ids, np.vstack([self._blocks[-1][1], matrix])
            self._blocks = [*self._blocks[: -1 if is_small else None], (ids, matrix)]
