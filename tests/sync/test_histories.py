"""Three devices and a hub, through random histories. The real capture, sync and hub code run in one process."""

import contextlib
import os
import shutil
import sqlite3
import tempfile
from pathlib import Path
from types import SimpleNamespace

import anyio
import msgspec
import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule, run_state_machine_as_test

from mmwd.capture.batch import capture_all
from mmwd.capture.exclusion import Exclusions
from mmwd.capture.restore import Restorer
from mmwd.capture.roots import Root, walk
from mmwd.capture.tail import Tailer
from mmwd.daemon.storage import open_store
from mmwd.errors import MmwdError
from mmwd.hub.db import backup
from mmwd.hub.db.storage import Storage
from mmwd.hub.refusals import RefusalError
from mmwd.hub.sync.exchange import Exchange
from mmwd.memory.erasure import forgetting
from mmwd.memory.store import upkeep
from mmwd.memory.store.notes import Draft, Notes, Provenance
from mmwd.paths import StateFolder
from mmwd.sync import failures
from mmwd.sync.cycle import Syncer
from mmwd.sync.link import Identity, Link, Receipt
from tests.rig.transcripts import line

pytestmark = pytest.mark.both_databases

devices = st.integers(0, 2)
sessions = st.sampled_from(["s1", "s2", "s3"])
faults = st.lists(st.sampled_from([None, None, "cut", "lost_ack", "repeat"]), max_size=5)
SECRETS = ["missedsecret-one", "missedsecret-two"]


def versions(store):
    streams = {branch.stream for branch in store.archive.branches()}
    trees = {stream.session: store.archive.tree(stream) for stream in streams}
    return {
        session: sorted(b"".join(store.archive.chunks(tree.path(leaf.id))) for leaf in tree.leaves())
        for session, tree in trees.items()
    }


class Device:
    def __init__(self, folder, world):
        self.world, self.state = world, StateFolder(folder / "state")
        self.root = Root("claude", str(folder / "claude"))
        self.has_consent = False
        self.open()

    def open(self):
        self.state.root.mkdir(parents=True, exist_ok=True)
        self.store, self.id = open_store(self.state, durable=False), os.urandom(4).hex()

    def file(self, session):
        path = Path(self.root.folder, "projects/-p", f"{session}.jsonl")
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def capture(self):
        [tree], reasons = self.root.trees(), []
        tailer = Tailer(self.store, self.id, Exclusions(self.state.exclusions))
        capture_all(tailer, list(walk(tree, tree.folder)), lambda _, reason: reasons.append(reason), check_whole=True)
        assert not any(reasons)

    def sync(self, faults=()):
        account, self.faults = self.world.access.account.id, list(faults)
        receipt = Receipt(account, self.id, (self.root,), "") if self.has_consent else None
        permission = SimpleNamespace(receipt=receipt, is_private=lambda _: False, is_cleared=lambda _: True)
        syncer = Syncer(
            self.store, self, Link(None, account, "dev"), Identity(self.id, "device", ""), lambda: permission
        )
        with contextlib.suppress(failures.UnreachableError):
            anyio.run(syncer.run)
            assert not syncer.pusher.parked | syncer.puller.parked
        self.store.sweep()

    async def call(self, name, request, answer):
        fault = self.faults.pop(0) if self.faults else None
        if name == "push" and request.pieces:
            assert self.has_consent
        try:
            for _ in range({"cut": 0, "repeat": 2}.get(fault, 1)):
                received = msgspec.msgpack.decode(msgspec.msgpack.encode(request), type=type(request))
                result = getattr(Exchange(self.world.hub, self.world.access), name)(received)
        except RefusalError as refusal:
            assert refusal.status == 409  # noqa: PT017
            raise failures.HistoryChangedError from refusal
        if fault in ("cut", "lost_ack"):
            raise failures.UnreachableError(fault)
        return msgspec.msgpack.decode(msgspec.msgpack.encode(result[0] if name == "push" else result), type=answer)


class World(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp(prefix="mmwd-world-"))
        self.open_hub()
        self.access = self.hub.accounts.admit(self.hub.accounts.add_key("dev")[1], "person")
        self.devices = [Device(self.folder / name, self) for name in "abc"]
        self.devices[0].has_consent = self.devices[1].has_consent = True
        self.lines, self.forms, self.notes, self.forgotten, self.redacted = 0, set(), set(), set(), set()
        self.back_up_hub()

    def open_hub(self):
        self.hub = Storage(self.folder / "hub", 0)

    def captured(self, device, session):
        device.capture()
        self.forms.add((session, device.file(session).read_bytes()))

    @rule(who=devices, session=sessions, text=st.sampled_from(["same", "same", *SECRETS]), is_unique=st.booleans())
    def append(self, who, session, text, is_unique):
        self.lines += 1
        record = {"type": "user", "cwd": "/p", "message": {"content": text}, "uuid": f"u{self.lines * is_unique:04}"}
        with self.devices[who].file(session).open("ab") as file:
            file.write(line(record))
        self.captured(self.devices[who], session)

    @rule(who=devices, session=sessions, kept=st.integers(0, 2))
    def shorten(self, who, session, kept):
        if (path := self.devices[who].file(session)).exists():
            path.write_bytes(b"".join(path.read_bytes().splitlines(keepends=True)[:kept]))
            self.captured(self.devices[who], session)

    @rule(who=devices, session=sessions)
    def restore(self, who, session):
        device = self.devices[who]
        if found := device.store.archive.session("claude", session):
            catalog = SimpleNamespace(outlines=lambda _: {})
            memory = SimpleNamespace(
                store=device.store, archive=device.store.archive, index=SimpleNamespace(catalog=catalog)
            )
            with contextlib.suppress(MmwdError):
                Restorer(memory, device.root, "/p").restore(found, None)
            device.capture()

    @rule(who=devices, faults=faults)
    def sync(self, who, faults):
        self.devices[who].sync(faults)

    @rule(who=devices)
    def merge_frames(self, who):
        upkeep.merge_quiet_frames(self.devices[who].store.archive, 0)

    @rule(who=devices)
    def toggle_consent(self, who):
        self.devices[who].has_consent ^= True

    @rule(who=devices)
    def remember(self, who):
        self.notes.add(Notes(self.devices[who].store).remember(Draft(content="note"), Provenance()).id)

    @precondition(lambda self: self.lines > 3)
    @rule(who=devices, session=sessions)
    def forget(self, who, session):
        store = self.devices[who].store
        if found := store.archive.session("claude", session):
            forgetting.forget(store, forgetting.Doomed([found], []), "")
            self.forgotten.add(session)

    @rule(who=devices, secret=st.sampled_from(SECRETS))
    def redact(self, who, secret):
        store = self.devices[who].store
        held = {session for session, forms in versions(store).items() if any(secret.encode() in form for form in forms)}
        forgetting.redact(store, secret)
        self.redacted |= {(secret, session) for session in held}

    @rule()
    def back_up_hub(self):
        (self.folder / "backup").unlink(missing_ok=True)
        backup.back_up(self.hub, self.folder / "backup")

    @rule()
    def restore_hub(self):
        self.hub.db.close()
        backup.restore(self.folder / "backup", self.hub.folder)
        self.open_hub()

    @rule(who=devices, source=devices)
    def wipe_or_clone(self, who, source):
        """What only the replaced folder held is not accepted anywhere, so it is spread first."""
        self.converge()
        device = self.devices[who]
        device.store.db.close()
        shutil.rmtree(device.state.root)
        if source != who:
            device.state.root.mkdir()
            with contextlib.closing(sqlite3.connect(self.devices[source].state.archive)) as original:
                original.execute("VACUUM INTO ?", [str(device.state.archive)])
        device.open()
        device.capture()

    def converge(self):
        consents = [device.has_consent for device in self.devices]
        for device in self.devices * 3:
            device.has_consent = True
            device.sync()
        for device, had in zip(self.devices, consents, strict=True):
            device.has_consent = had

    def check(self):
        self.converge()
        stores = [self.hub.store(self.access.account.id), *(device.store for device in self.devices)]
        hidden = [secret for secret, session in self.redacted if session not in self.forgotten]

        def blind(data):
            for secret in SECRETS:
                data = data.replace(secret.encode(), b"*" * len(secret))
            return data

        def tips(forms):
            return {
                (s, form) for s, form in forms if not any(s == t and o != form and o.startswith(form) for t, o in forms)
            }

        expected = tips(
            {(session, blind(form)) for session, form in self.forms if form and session not in self.forgotten}
        )
        for store in stores:
            held = [(session, form) for session, forms in versions(store).items() for form in forms]
            assert tips({(session, blind(form)) for session, form in held}) == expected
            assert not any(secret.encode() in form for secret in hidden for _, form in held)
            assert {note.id for note in Notes(store).all()} == self.notes
            assert not any(upkeep.verify(store.archive, branch) for branch in store.archive.branches())
            if not any(each.fingerprints() for each in stores) and not self.redacted:
                assert versions(store) == versions(stores[0])
                prefixes = {(s, form[: at + 1]) for s, form in held for at, byte in enumerate(form) if byte == 10}
                assert store.archive.counters().size == sum(len(form.splitlines(True)[-1]) for _, form in prefixes)

    def teardown(self):
        try:
            self.check()
        finally:
            for store in (self.hub, *(device.store for device in self.devices)):
                store.db.close()
            shutil.rmtree(self.folder)


def test_any_history_ends_in_agreement(new_database, monkeypatch):
    def new_world():
        monkeypatch.setenv("MMW_HUB_DATABASE_URL", new_database())
        return World()

    examples = int(os.environ.get("MMWD_TEST_HISTORIES", 8 if new_database() else 50))
    limits = settings(max_examples=examples, stateful_step_count=40, suppress_health_check=list(HealthCheck))
    run_state_machine_as_test(new_world, settings=limits)
