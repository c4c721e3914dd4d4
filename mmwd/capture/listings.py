"""Keep what a client's lists say of each session, such as the name that a person gave it.

Such a list mixes all projects, so it is never kept whole. A session's entries become a side file of that session, once
it is held, and are left out and forgotten with it.
"""

import os
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from mmwd.capture.exclusion import Exclusions, Treatment
from mmwd.capture.roots import Root, SourceTree, stat_file
from mmwd.clients import CLIENTS, Stream
from mmwd.clients.base import LISTING, Listing
from mmwd.clients.rows import to_line
from mmwd.masking import Masker
from mmwd.memory.store.entries import ForgetPast, session_subject
from mmwd.memory.store.frames import cut
from mmwd.memory.store.model import Position, Session, Writer
from mmwd.memory.store.store import ForgottenError, Store

_MAX_LIST_BYTES = 64 << 20


class Listings:
    def __init__(self, store: Store, exclusions: Path) -> None:
        self._store, self._exclusions = store, exclusions
        self._stamps: dict[Root, list[int]] = {}
        self._seq = 0

    def capture(self, trees: Iterable[SourceTree], device: str) -> None:
        """A list is read when it has changed, or when its client has a new session."""
        archive, since = self._store.archive, self._seq
        self._seq = archive.counters().seq
        for root, tree in {tree.root: tree for tree in trees if CLIENTS[tree.root.client].lists}.items():
            found = (stat_file(tree, os.path.join(root.folder, name)) for name in CLIENTS[root.client].lists)
            files = [each for each in found if each and each.size <= _MAX_LIST_BYTES]
            stamps = [each.stamp for each in files]
            if files and (
                stamps != self._stamps.get(root)
                or any(b.id > since and b.client == root.client and not b.name for b in archive.changed_branches(since))
            ):
                self._read(root, [Path(each.path) for each in files], device)
            self._stamps[root] = stamps

    def _read(self, root: Root, paths: list[Path], device: str) -> None:
        archive, entries = self._store.archive, defaultdict(list)
        for path in paths:
            with suppress(OSError):
                for entry in CLIENTS[root.client].listings(path.name, path.read_bytes()):
                    entries[entry.session].append(entry)
        ids = [id for id in entries if id.isprintable()]
        held = {(b.client, b.session, b.length) for b in archive.branches_named(ids) if b.name == LISTING}
        exclusions = Exclusions(self._exclusions, self._store)
        for session in archive.sessions_named(ids).values():
            own = sorted(entries[session.session], key=lambda each: each.when)
            is_new = (*session.key, sum(len(to_line(each.record)) for each in own)) not in held
            if session.client == root.client and is_new and exclusions.of_session(session) != Treatment.EXCLUDED:
                self._add(session, own, device, root.folder)

    def _add(self, session: Session, entries: list[Listing], device: str, source: str) -> None:
        orders = self._store.ledger.about(session_subject(*session.key))
        forgotten_through = max((each.through for each in orders if isinstance(each, ForgetPast)), default=-1)
        if entries := [each for each in entries if each.when > forgotten_through]:
            masker, when = Masker(is_json=True, fingerprints=self._store.fingerprints()), entries[-1].when
            data = masker.feed(b"".join(to_line(each.record) for each in entries)) + masker.finish()
            with suppress(ForgottenError):
                self._store.add_bytes(
                    session, Stream(*session.key, LISTING), Position(), cut(data), Writer(device, source, when, when)
                )
