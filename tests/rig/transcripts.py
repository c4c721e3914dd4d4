"""Write transcripts as the clients do."""

import json
import random
import re
import sqlite3
import string
import time
import uuid
from datetime import UTC, datetime, timedelta
from pathlib import Path

_random = random.Random(7)


def new_id():
    return str(uuid.UUID(int=_random.getrandbits(128), version=4))


def github_token():
    return "gh" + "p_" + "".join(_random.choices(string.ascii_letters + string.digits, k=36))


def noise(size):
    """Words that compress badly."""
    return " ".join(_random.randbytes(8).hex() for _ in range(size // 17))


def line(record):
    return json.dumps(record, ensure_ascii=False, separators=(",", ":")).encode() + b"\n"


class Transcript:
    def __init__(self, path, session, cwd, days_ago):
        self.path, self.id, self.cwd, self.days_ago = Path(path), session, str(cwd), days_ago

    def stamp(self):
        when = datetime.now(UTC) - timedelta(days=self.days_ago)
        return when.isoformat(timespec="milliseconds").replace("+00:00", "Z")

    def write(self, data):
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("ab") as file:
            file.write(data if isinstance(data, bytes) else line(data))
        return self

    def user(self, text):
        return self.write(self.said("user", text))

    def assistant(self, text):
        return self.write(self.said("assistant", text))

    def bytes(self):
        return self.path.read_bytes()


class Claude(Transcript):
    def __init__(self, machine, cwd=None, session=None, days_ago=0, root=None):
        cwd, session = cwd or machine.project(), session or new_id()
        folder = (root or machine.home / ".claude") / "projects" / re.sub(r"[^A-Za-z0-9]", "-", str(cwd))
        super().__init__(folder / f"{session}.jsonl", session, cwd, days_ago)
        self.side = folder / session

    def record(self, kind, **fields):
        about = {"parentUuid": None, "cwd": self.cwd, "sessionId": self.id, "type": kind}
        return {**about, **fields, "uuid": new_id(), "timestamp": self.stamp()}

    def said(self, role, content, **fields):
        blocks = [{"type": "text", "text": content}] if role == "assistant" and isinstance(content, str) else content
        return line(self.record(role, message={"role": role, "content": blocks}, **fields))

    def tool(self, command, output, name="Bash"):
        return self.call(name, {"command": command}, output, toolUseResult={"stdout": output})

    def call(self, name, arguments, output="Done.", *, is_error=False, **fields):
        call = f"toolu_{new_id()}"
        use = {"type": "tool_use", "id": call, "name": name, "input": arguments}
        result = {"type": "tool_result", "tool_use_id": call, "content": output} | (
            {"is_error": True} if is_error else {}
        )
        return self.write(self.said("assistant", [use]) + self.said("user", [result], **fields))

    def edit(self, path, old, new, **fields):
        return self.call("Edit", {"file_path": f"{self.cwd}/{path}", "old_string": old, "new_string": new}, **fields)

    def reply(self, text, tokens, model="a-model"):
        """An answer that says what it cost."""
        message = {"id": f"msg_{new_id()}", "model": model, "usage": {"input_tokens": tokens - 1, "output_tokens": 1}}
        return self.write(self.record("assistant", message=message | {"content": [{"type": "text", "text": text}]}))

    def agent(self, machine, name="agent-a1"):
        child = Claude(machine, self.cwd, self.id, self.days_ago)
        child.path = self.side / "subagents" / f"{name}.jsonl"
        return child

    def copy_of(self, source, *, is_marked):
        """As `/branch` begins a session. With no mark, nothing tells the copies from the records that they repeat."""
        for record in map(json.loads, source.bytes().splitlines()):
            record.pop("forkedFrom", None)
            mark = {"forkedFrom": {"sessionId": source.id, "messageUuid": record.get("uuid")}} if is_marked else {}
            self.write(record | {"sessionId": self.id} | mark)
        return self

    def fork(self, machine):
        """A fork opens with a line of its own, then repeats the records under its own session id."""
        child = Claude(machine, self.cwd, days_ago=min(0, self.days_ago) - 0.001)
        child.write({"type": "queue-operation", "operation": "enqueue", "timestamp": child.stamp()})
        return child.write(self.bytes().replace(self.id.encode(), child.id.encode()))


class Codex(Transcript):
    def __init__(self, machine, cwd=None, session=None, days_ago=0, **meta):
        cwd, session = cwd or machine.project(), session or new_id()
        path = machine.home / f".codex/sessions/2027/01/02/rollout-2027-01-02T04-42-23-{session}.jsonl"
        super().__init__(path, session, cwd, days_ago)
        self.write(self.record("session_meta", id=session, cwd=self.cwd, **meta))

    def record(self, kind, **payload):
        return line({"timestamp": self.stamp(), "type": kind, "payload": payload})

    def item(self, role, text):
        part = {"type": "input_text" if role == "user" else "output_text", "text": text}
        return self.record("response_item", type="message", role=role, content=[part])

    def call(self, name, arguments, output):
        call = f"call_{new_id()}"
        self.write(
            self.record("response_item", type="function_call", name=name, arguments=json.dumps(arguments), call_id=call)
        )
        return self.write(self.record("response_item", type="function_call_output", call_id=call, output=output))

    def said(self, role, text):
        item = {
            "type": "UserMessage" if role == "user" else "AgentMessage",
            "content": [{"type": "text", "text": text}],
        }
        return self.item(role, text) + self.record("event_msg", type="item_completed", item=item)


class Gemini(Transcript):
    def __init__(self, machine, cwd=None, session=None, days_ago=0):
        cwd, session = cwd or machine.project(), session or new_id()
        self.folder = machine.home / ".gemini/tmp" / Path(cwd).name
        super().__init__(self.folder / f"chats/session-2027-01-02T04-42-{session[:8]}.jsonl", session, cwd, days_ago)
        self.write({"sessionId": session, "projectHash": "0", "startTime": self.stamp(), "lastUpdated": self.stamp()})
        (self.folder / ".project_root").write_text(self.cwd)

    def record(self, role, text, **fields):
        kind = "user" if role == "user" else "gemini"
        return {"id": new_id(), "timestamp": self.stamp(), "type": kind, "content": text, **fields}

    def said(self, role, text):
        return line(self.record(role, text)) + line({"$set": {"lastUpdated": self.stamp()}})


class OpenCode:
    """It keeps the database open, as a running client does, so what it writes stays in the log."""

    SCHEMA = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = OFF;
    CREATE TABLE IF NOT EXISTS session (id TEXT PRIMARY KEY, directory, title, time_created, time_updated, parent_id);
    CREATE TABLE IF NOT EXISTS message (id TEXT PRIMARY KEY, session_id, time_created, time_updated, data);
    CREATE TABLE IF NOT EXISTS part (id TEXT PRIMARY KEY, message_id, session_id, time_updated, data);
    CREATE TABLE IF NOT EXISTS event_sequence (aggregate_id TEXT PRIMARY KEY, seq);
    CREATE INDEX IF NOT EXISTS part_session_idx ON part (session_id);
    CREATE INDEX IF NOT EXISTS message_session_idx ON message (session_id, time_created, id);
    """

    def __init__(self, machine, cwd=None, path=None, parent=None):
        self.path = path or machine.home / ".local/share/opencode/opencode.db"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.id, self.db = f"ses_{new_id()}", sqlite3.connect(self.path, isolation_level=None)
        self.db.executescript(self.SCHEMA)
        about = self.id, str(cwd or machine.project()), "New session - today", self.now(), self.now(), parent
        self.run("INSERT INTO session VALUES (?, ?, ?, ?, ?, ?)", *about)

    def __del__(self):
        self.db.close()

    def now(self):
        return time.time_ns() // 10**6

    def run(self, sql, *values):
        self.db.execute(sql, values)
        self.db.execute("INSERT INTO event_sequence VALUES (?, 0) ON CONFLICT DO UPDATE SET seq = seq + 1", [self.id])
        return self

    def part(self, role, **data):
        """Gives the part's id."""
        message, part = f"msg_{time.time_ns()}", f"prt_{time.time_ns()}"
        about = json.dumps({"role": role, "time": {"created": self.now()}})
        self.run("INSERT INTO message VALUES (?, ?, ?, ?, ?)", message, self.id, self.now(), self.now(), about)
        self.run("INSERT INTO part VALUES (?, ?, ?, ?, ?)", part, message, self.id, self.now(), json.dumps(data))
        return part

    def change(self, part, **data):
        sql = "UPDATE part SET data = json_patch(data, ?), time_updated = ? WHERE id = ?"
        return self.run(sql, json.dumps(data), self.now(), part)

    def user(self, text):
        self.part("user", type="text", text=text)
        return self

    def assistant(self, text):
        self.part("assistant", type="text", text=text)
        return self
