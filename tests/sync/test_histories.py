"""Three devices and a hub end with the same bytes, through any history. test_privacy_histories.py draws the rest."""

import contextlib
import os
import shutil
import sqlite3
from itertools import chain
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule, run_state_machine_as_test

from mmwd.capture.restore import Restorer
from mmwd.errors import MmwdError
from mmwd.memory.erasure import forgetting, secrets
from mmwd.memory.repair.scrub import check_frames
from mmwd.memory.store import upkeep
from mmwd.memory.store.notes import Draft, Notes, Provenance
from tests.rig.transcripts import line
from tests.sync.world import World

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


def file_of(device, session):
    path = Path(device.root.folder, "projects/-p", f"{session}.jsonl")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


class Histories(World, RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.lines, self.forms, self.notes, self.forgotten, self.redacted = 0, set(), set(), set(), set()

    def captured(self, device, session):
        device.capture()
        self.forms.add((session, file_of(device, session).read_bytes()))

    @rule(who=devices, session=sessions, text=st.sampled_from(["same", "same", *SECRETS]), is_unique=st.booleans())
    def append(self, who, session, text, is_unique):
        self.lines += 1
        record = {
            "type": "user",
            "cwd": "/p",
            "message": {"content": text},
            "uuid": f"{session}-{self.lines * is_unique:04}",
        }
        with file_of(self.devices[who], session).open("ab") as file:
            file.write(line(record))
        self.captured(self.devices[who], session)

    @rule(who=devices, session=sessions, kept=st.integers(0, 2))
    def shorten(self, who, session, kept):
        if (path := file_of(self.devices[who], session)).exists():
            path.write_bytes(b"".join(path.read_bytes().splitlines(keepends=True)[:kept]))
            self.captured(self.devices[who], session)

    @rule(who=devices, session=sessions)
    def restore(self, who, session):
        device = self.devices[who]
        if found := device.store.archive.session("claude", session):
            with contextlib.suppress(MmwdError):
                Restorer(device.memory, device.root, "/p").restore(found, None)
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
            forgetting.forget(store, forgetting.Doomed(forgetting.new_rule(""), [found]))
            self.forgotten.add(session)

    @rule(who=devices, secret=st.sampled_from(SECRETS))
    def redact(self, who, secret):
        store = self.devices[who].store
        held = {session for session, forms in versions(store).items() if any(secret.encode() in form for form in forms)}
        secrets.redact(store, secret)
        self.redacted |= {(secret, session) for session in held}

    @rule()
    def back_up_hub(self):
        self.save_hub()

    @rule()
    def restore_hub(self):
        self.put_hub_back()

    @rule(who=devices, source=devices)
    def wipe_or_clone(self, who, source):
        """What only the replaced folder held is not accepted anywhere, so it is spread first."""
        self.converge()
        device = self.devices[who]
        device.store.db.close()
        had_consent = device.has_consent
        shutil.rmtree(device.state.root)
        if source != who:
            device.state.root.mkdir()
            with contextlib.closing(sqlite3.connect(self.devices[source].state.archive)) as original:
                original.execute("VACUUM INTO ?", [str(device.state.archive)])
        device.open()
        device.has_consent = had_consent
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
        stores = [self.hub_store, *(device.store for device in self.devices)]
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
            before = store.archive.counters()
            sum(chain(store.db.check(), check_frames(store.archive)))
            assert (store.archive.counters(), store.archive.holes()) == (before, [])
            if not any(each.fingerprints() for each in stores) and not self.redacted:
                assert versions(store) == versions(stores[0])
                prefixes = {(s, form[: at + 1]) for s, form in held for at, byte in enumerate(form) if byte == 10}
                assert store.archive.counters().size == sum(len(form.splitlines(True)[-1]) for _, form in prefixes)

    def teardown(self):
        try:
            self.check()
        finally:
            self.close()


def test_any_history_ends_in_agreement(new_database, monkeypatch):
    def new_world():
        monkeypatch.setenv("MMW_HUB_DATABASE_URL", new_database())
        return Histories()

    examples = int(os.environ.get("MMWD_TEST_HISTORIES", 3 if new_database() else 15))
    limits = settings(
        max_examples=examples, stateful_step_count=40, suppress_health_check=list(HealthCheck), phases=[Phase.generate]
    )
    run_state_machine_as_test(new_world, settings=limits)
