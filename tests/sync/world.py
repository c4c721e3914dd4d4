"""Devices and a hub in one process, running the real capture, erasure, sync and hub code."""

import contextlib
import shutil
import tempfile
from pathlib import Path

import anyio
import msgspec

from mmwd.capture.exclusion import Exclusions
from mmwd.capture.projects import survey
from mmwd.capture.read.batch import capture_all
from mmwd.capture.read.tail import Tailer
from mmwd.capture.roots import Root, walk
from mmwd.daemon.permission import Permission
from mmwd.daemon.storage import open_store
from mmwd.hub.db import backup
from mmwd.hub.db.storage import Storage
from mmwd.hub.refusals import RefusalError
from mmwd.hub.sync.exchange import Exchange
from mmwd.memory.erasure import driver
from mmwd.memory.memory import Memory
from mmwd.paths import StateFolder
from mmwd.sync import failures, linking, wire
from mmwd.sync.cycle import Syncer
from mmwd.sync.link import Link, identity, load_receipt

_REFUSALS = {409: failures.HistoryChangedError, 412: failures.BehindError}


class Device:
    def __init__(self, home, world):
        self.world, self.home, self.state = world, home, StateFolder(home / "state")
        self.root = Root("claude", str(home / ".claude"))
        self.link = Link(None, world.account, "dev")
        self.faults, self.clock_ahead = [], 0
        self.open()

    def open(self):
        self.state.root.mkdir(parents=True, exist_ok=True)
        self.store, self.identity = open_store(self.state), identity(self.state)
        self.memory = Memory(self.store, None)
        call = wire.EnrolCall(wire.Caller(self.identity.id, "device", False), is_stored_key=False)
        credential = Exchange(self.world.hub, self.world.access).enrol(call).credential
        self.access = self.world.hub.accounts.admit(credential, "person")

    @property
    def has_consent(self):
        return load_receipt(self.state, self.link) is not None

    @has_consent.setter
    def has_consent(self, is_given):
        linking.give_consent(self.state, self.link, [self.root]) if is_given else linking.withdraw_consent(self.state)

    def permission(self):
        return Permission(self.state, self.link, self.memory)

    def is_erasing(self):
        return driver.is_pending(self.memory)

    def hear_change(self):
        pass

    async def capture_all(self):
        self.capture()

    def capture(self):
        [tree], reasons = self.root.trees(), []
        tailer = Tailer(self.store, self.identity.id, Exclusions(self.state.exclusions, self.store))
        capture_all(tailer, list(walk(tree, tree.folder)), lambda _, reason: reasons.append(reason), check_whole=True)
        assert not any(reasons)
        survey(self.store, self.identity.id)
        self.erase()

    def erase(self):
        if self.is_erasing():
            driver.finish(self.memory)

    def sync(self, faults=()):
        self.faults, syncer = list(faults), Syncer(self.store, self, self.link, self)
        with contextlib.suppress(failures.UnreachableError):
            anyio.run(syncer.run)
            assert not syncer.pusher.parked | syncer.puller.parked
        self.erase()
        if syncer.pusher.holds()["erasing"]:  # The daemon then indexes, and goes on.
            driver.finish(self.memory)
            self.sync(self.faults)

    async def call(self, name, request, answer):
        fault = self.faults.pop(0) if self.faults else None
        if name == "push" and request.pieces:
            assert self.has_consent
        try:
            for _ in range({"cut": 0, "repeat": 2}.get(fault, 1)):
                received = msgspec.msgpack.decode(msgspec.msgpack.encode(request), type=type(request))
                result = self.world.at_hub(
                    lambda call: getattr(Exchange(self.world.hub, self.access), name)(call), received
                )
        except RefusalError as refusal:
            raise _REFUSALS[refusal.status] from refusal
        if fault in ("cut", "lost_ack"):
            raise failures.UnreachableError(fault)
        return msgspec.msgpack.decode(msgspec.msgpack.encode(result[0] if name == "push" else result), type=answer)


class World:
    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp(prefix="mmwd-world-")).resolve()
        self.hub = Storage(self.folder / "hub", 0)
        self.access = self.hub.accounts.admit(self.hub.accounts.add_key("dev")[1], "person")
        self.account = self.access.account.id
        self.devices = [Device(self.folder / name, self) for name in "abc"]
        self.devices[0].has_consent = self.devices[1].has_consent = True
        self.save_hub()

    @property
    def hub_store(self):
        return self.hub.store(self.account)

    def at_hub(self, work, *arguments):
        result = work(*arguments)
        if self.hub.work.is_uncleared(self.account):  # As its janitor would.
            driver.finish(Memory(self.hub_store, None))
            self.hub.work.mark_cleared(self.account, self.hub_store.archive.counters().erasures)
        return result

    def save_hub(self):
        (self.folder / "backup").unlink(missing_ok=True)
        backup.back_up(self.hub, self.folder / "backup")

    def put_hub_back(self):
        self.hub.db.close()
        backup.restore(self.folder / "backup", self.hub.folder)
        self.hub = Storage(self.folder / "hub", 0)
        for device in self.devices:
            call = wire.EnrolCall(wire.Caller(device.identity.id, "device", False), is_stored_key=False)
            Exchange(self.hub, self.access).enrol(call)

    def close(self):
        for store in (self.hub, *(device.store for device in self.devices)):
            store.db.close()
        shutil.rmtree(self.folder)
