"""Simulated devices. They make the calls that the daemon makes, in its order, over a far lighter HTTP client."""

import asyncio
import contextlib
import random
import time
import uuid
from collections import Counter, defaultdict

import msgspec
import zstandard

from mmwd.masking import RULES_VERSION
from mmwd.memory.store.entries import Note
from mmwd.memory.store.model import Session
from mmwd.memory.store.projects.paths import unseen_folder
from mmwd.sync import wire
from mmwd.sync.state import SyncState, step
from tests.rig.transcripts import line

_GATHER_S, _BETWEEN_WAITS_S = 0.15, 1  # As in the daemon.
_JSON = "Accept: application/json, text/event-stream\r\nContent-Type: application/json\r\n"


class RefusedError(Exception):
    pass


class Tally:
    def __init__(self):
        self.seconds, self.statuses = defaultdict(list), Counter()

    def percentile_ms(self, name, share):
        ordered = sorted(self.seconds[name])
        return 1000 * ordered[int(share * (len(ordered) - 1))] if ordered else float("nan")


class Front:
    """Stands for a load balancer: each new connection goes to any replica that takes it."""

    def __init__(self, ports):
        self.ports, self.tally = ports, Tally()

    async def connect(self):
        for port in random.sample(self.ports, len(self.ports)):
            with contextlib.suppress(ConnectionError):
                return await asyncio.open_connection("127.0.0.1", port)
        raise ConnectionRefusedError


class Connection:
    def __init__(self, front, key):
        self._front, self.key, self._streams = front, key, None

    def close(self):
        if self._streams:
            self._streams[1].close()
        self._streams = None

    async def post(self, path, body):
        started, status = time.perf_counter(), "broken"
        try:
            if not self._streams or self._streams[0].at_eof() or self._streams[1].is_closing():
                self.close()
                self._streams = await self._front.connect()
            reader, writer = self._streams
            head = f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1:1\r\nAuthorization: Bearer {self.key}\r\n{_JSON}"
            writer.write(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
            head = await reader.readuntil(b"\r\n\r\n")
            answer = await reader.readexactly(int(head.partition(b"content-length: ")[2].partition(b"\r")[0]))
            status = int(head[9:12])
        except (OSError, EOFError):
            self.close()
        self._front.tally.statuses[status] += 1
        if status != 200:
            raise RefusedError(status)
        self._front.tally.seconds[path.rpartition("/")[2]].append(time.perf_counter() - started)
        return answer

    async def sync(self, name, call, kind):
        return msgspec.msgpack.decode(await self.post(wire.PREFIX + name, msgspec.msgpack.encode(call)), type=kind)

    async def tool(self, name, **arguments):
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}}
        result = msgspec.json.decode(await self.post("/mcp", msgspec.json.encode(call)))["result"]
        if result["isError"]:
            raise RefusedError(result["content"][0]["text"])
        return result["content"][0]["text"]


class Device:
    def __init__(self, front, key, sentences):
        self.front, self.key, self._sentences = front, key, sentences
        self._calls, self._waits = Connection(front, key), Connection(front, key)
        self.id = uuid.uuid4().hex[:12]
        self.session = Session("claude", str(uuid.uuid4()), (unseen_folder("/home/dev/shop", self.id),), self.id, 1)
        self.source, self.notes = bytearray(), []
        self.sent = self.sent_notes = self.lines = self.sent_lines = 0  # What the hub has acknowledged.
        self.last_word = self.sent_word = ""
        self.pulled, self.pulled_notes = defaultdict(bytearray), []
        self.is_settled = self._is_waiting = False
        self._heard = 0
        self._branch, self._since, self._witness, self._wanted = 0, 0, wire.Witness(), {}
        self._state, self._report = SyncState(), None
        self._bell, self._cycled = asyncio.Event(), asyncio.Event()

    def close(self):
        self._calls.close()
        self._waits.close()

    def append(self):
        """About a kilobyte, with a word of its own; and now and then a note."""
        self.lines += 1
        self.last_word = f"needle{self.id}x{self.lines}"
        text = " ".join([*random.choices(self._sentences, k=15), self.last_word])
        about = {"type": "user", "uuid": str(uuid.uuid4()), "cwd": "/home/dev/shop"}
        self.source += line(about | {"message": {"role": "user", "content": text}})
        if random.random() < 0.05:
            self.notes.append(Note(f"n-{uuid.uuid4().hex[:12]}", random.choice(self._sentences), 1, device=self.id))
        if self._state.follows_changes:
            self._bell.set()

    def _caller(self):
        return wire.Caller(self.id, self.id, True, self._witness, self._report, self._since, self._since)

    async def cycle(self):
        if self._calls.key == self.key:
            enrolled = await self._calls.sync("enrol", wire.EnrolCall(self._caller(), False), wire.Enrolled)
            self._calls.key = self._waits.key = enrolled.credential
        if not self._is_waiting or time.monotonic() > self._heard + wire.LONGEST_WAIT_S:
            await self._hear()
            self._heard = time.monotonic()
        if notes := self.notes[self.sent_notes :]:
            self._witness = (await self._calls.sync("push", wire.PushCall(self._caller(), notes), wire.Pushed)).witness
            self.sent_notes += len(notes)
        if self.sent < len(self.source):
            await self._upload()
        while self._wanted:
            starts = [(branch, len(self.pulled[name])) for branch, (name, _) in self._wanted.items()]
            for piece in (await self._calls.sync("fetch", wire.FetchCall(self._caller(), starts), wire.Fetched)).pieces:
                self.pulled[piece.session.session] += b"".join(map(zstandard.decompress, piece.frames))
            self._wanted = {key: want for key, want in self._wanted.items() if len(self.pulled[want[0]]) < want[1]}
        self._report = wire.Report("ok")

    async def _hear(self):
        while True:
            changes = await self._calls.sync("changes", wire.ChangesCall(self._caller(), self._since), wire.Changes)
            self._since, self._witness = changes.upto, changes.witness
            self.pulled_notes += [note.id for note in changes.entries if isinstance(note, Note)]
            for branch in changes.branches:
                if branch.session != self.session.session and branch.length > len(self.pulled[branch.session]):
                    self._wanted[branch.id] = branch.session, branch.length
            if not changes.more:
                return

    async def _upload(self):
        now, upto = time.time_ns() // 10**6, (len(self.source), self.lines, self.last_word)
        frames = [zstandard.compress(bytes(self.source[self.sent :]))]
        piece = wire.Piece(
            self.session, "", self._branch, self.sent, self.id, self.id, now, now, {}, frames, RULES_VERSION
        )
        pushed = await self._calls.sync("push", wire.PushCall(self._caller(), pieces=[piece]), wire.Pushed)
        [ack], self._witness = pushed.acks, pushed.witness
        assert (ack.refusal, ack.offset) == ("", upto[0]), ack
        self._branch, (self.sent, self.sent_lines, self.sent_word) = ack.branch, upto

    async def keep_syncing(self):
        while True:
            self._bell.clear()
            self.is_settled = False
            try:
                await self.cycle()
                self._state, self.is_settled = step(self._state, "completed"), True
            except RefusedError:
                self._state = step(self._state, "unreachable")
                self._bell.clear()
            self._cycled.set()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(self._state.wait_s * (1 if self.is_settled else random.uniform(0.7, 1))):
                    await self._bell.wait()
            await asyncio.sleep(_GATHER_S)

    async def _wait(self):
        self._is_waiting = True
        try:
            return await self._waits.sync("wait", wire.ChangesCall(self._caller(), self._since), int)
        finally:
            self._is_waiting = False

    async def keep_listening(self):
        while True:
            await self._cycled.wait()
            started = time.monotonic()
            try:
                while self._state.follows_changes:
                    if await self._wait() > self._since:
                        break
                    await asyncio.sleep(started + _BETWEEN_WAITS_S - time.monotonic())
                    started = time.monotonic()
            except RefusedError:
                await asyncio.sleep(started + _BETWEEN_WAITS_S - time.monotonic())
            self._cycled.clear()
            if self._state.follows_changes:
                self._bell.set()

    async def keep_writing(self, every_s):
        await asyncio.sleep(random.uniform(0, every_s))
        while True:
            self.append()
            await asyncio.sleep(random.uniform(0.5, 1.5) * every_s)

    @property
    def is_done(self):
        return self.is_settled and (self.sent, self.sent_notes) == (len(self.source), len(self.notes))
