"""Draw facts from the items that have landed, and erase those that have expired. The queue is the items table."""

import threading
import time
from collections.abc import Callable
from itertools import islice

from mmwd.backoff import backoff_s
from mmwd.hub.db.storage import Storage
from mmwd.hub.memory_api.facts import claims
from mmwd.hub.options import Model
from mmwd.logs import describe, log
from mmwd.memory.store.entries import Note
from mmwd.memory.store.items import Finding, Items, Version
from mmwd.memory.store.passages import passages_of

MAX_FACTS = 200  # For each item.
_MODEL_PASSAGES = 20  # The rest of a long item is read without the model.
_MODEL_ATTEMPTS = 5
_LONGEST_RETRY_S = 3600
_TURN_S, _TURN_ITEMS, _IDLE_S = 0.2, 200, 1


class BackgroundReader:
    def __init__(self, storage: Storage, model: Model | None, changed: Callable[[str], None]) -> None:
        self._storage, self._changed = storage, changed
        self._woken = threading.Event()
        self._model = None
        if model:
            from mmwd.hub.memory_api.facts.model_reader import ModelReader

            self._model = ModelReader(model)

    def wake(self) -> None:
        self._woken.set()

    def step(self) -> None:
        """Each account has one turn, for the memory that has waited longest."""
        self._woken.clear()
        for memory in self._storage.work.expiring():
            Items(self._storage.store(memory)).expire()
            self._changed(memory)
        turns = self._storage.work.unread()
        if not [memory for memory in turns.values() if self._take_turn(memory)]:
            self._woken.wait(_IDLE_S)

    def _take_turn(self, memory: str) -> bool:
        with self._storage.db.alone(f"reading {memory}") as is_mine:
            if is_mine:
                self._turn(Items(self._storage.store(memory)))
            return is_mine

    def _turn(self, items: Items) -> None:
        deadline, done = time.monotonic() + _TURN_S, []
        for version in items.due(_TURN_ITEMS):
            try:
                done += [(note, self._read(note, version)) for note in items.notes([version.event])]
            except Exception as error:
                log("item_unread", "warning", item=version.event, attempts=version.attempts + 1, error=describe(error))
                items.postpone_reading(version, int(1000 * backoff_s(2 * version.attempts + 2, _LONGEST_RETRY_S)))
            if time.monotonic() > deadline:
                break
        with items.store.archive.transaction():
            for note, findings in done:
                items.finish_reading(note, findings)

    def _read(self, note: Note, version: Version) -> list[Finding]:
        model = self._model if version.attempts < _MODEL_ATTEMPTS else None
        findings = (
            finding
            for passage in passages_of(note)
            for finding in (model if model and passage.number < _MODEL_PASSAGES else claims).read_passage(passage)
        )
        return list(islice(findings, MAX_FACTS))
