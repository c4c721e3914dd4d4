"""Write transcripts as the clients do."""

import json
import random
import re
import string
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
        call = f"toolu_{new_id()}"
        use = {"type": "tool_use", "id": call, "name": name, "input": {"command": command}}
        result = {"type": "tool_result", "tool_use_id": call, "content": output}
        return self.write(self.said("assistant", [use]) + self.said("user", [result], toolUseResult={"stdout": output}))

    def agent(self, machine, name="agent-a1"):
        child = Claude(machine, self.cwd, self.id, self.days_ago)
        child.path = self.side / "subagents" / f"{name}.jsonl"
        return child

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

    def said(self, role, text):
        item = {
            "type": "UserMessage" if role == "user" else "AgentMessage",
            "content": [{"type": "text", "text": text}],
        }
        return self.item(role, text) + self.record("event_msg", type="item_completed", item=item)
