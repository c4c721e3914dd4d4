"""Write what Cursor and VS Code write, and what claude.ai and ChatGPT export, with credentials where they keep them."""

import json
import sqlite3
import time
import zipfile
from contextlib import closing

from mmwd import clock
from tests.rig.transcripts import new_id

PLANTED = "signinword"  # No rule would mask it.


def now():
    return int(time.time() * 1000)


class CursorStore:
    def __init__(self, home, journal="WAL"):
        self.user = home / ".config/Cursor/User"
        self.path = self.user / "globalStorage/state.vscdb"
        self.db = _state_database(self.path, journal)
        for key in ("cursorAuth/accessToken", "cursorAuth/refreshToken", "cursorAuth/cachedEmail"):
            self.db.execute("INSERT INTO ItemTable VALUES (?, ?)", (key, PLANTED))
        self.put("agentKv:blob:1", {"text": PLANTED})
        self.put("composerData:empty", None)

    def close(self):
        self.db.close()

    def put(self, key, value):
        self.db.execute("INSERT INTO cursorDiskKV VALUES (?, ?)", (key, value and json.dumps(value)))

    def window(self, folder, chat):
        """As before 3.12."""
        storage = self.user / "workspaceStorage" / new_id().replace("-", "")
        with closing(_state_database(storage / "state.vscdb", "DELETE")) as db:
            listed = json.dumps({"allComposers": [{"composerId": chat.id}]})
            db.execute("INSERT INTO ItemTable VALUES ('composer.composerData', ?)", (listed,))
        (storage / "workspace.json").write_text(json.dumps({"folder": folder.as_uri()}))


def _state_database(path, journal):
    path.parent.mkdir(parents=True, exist_ok=True)
    db = sqlite3.connect(path, timeout=0, isolation_level=None, check_same_thread=False)  # It fails if it must wait.
    db.executescript(f"PRAGMA journal_mode={journal}; PRAGMA synchronous=OFF")
    for table in ("ItemTable", "cursorDiskKV"):
        db.execute(f"CREATE TABLE IF NOT EXISTS {table} (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB)")
    return db


class CursorChat:
    def __init__(self, store, folder=None, **more):
        self.store, self.id, self.bubbles = store, new_id(), []
        self.data = {"_v": 18, "composerId": self.id, "createdAt": now(), "status": "completed", "text": PLANTED}
        self.data |= dict.fromkeys(("blobEncryptionKey", "speculativeSummarizationEncryptionKey"), PLANTED)
        self.data |= {"modelConfig": {"modelName": "gpt-5"}, **more}
        if folder:
            self.data["workspaceIdentifier"] = {"id": "1f", "uri": {"fsPath": str(folder)}}

    def save(self, **changes):
        headers = [{"bubbleId": each} for each in self.bubbles]
        self.data |= {"fullConversationHeadersOnly": headers, "lastUpdatedAt": now(), **changes}
        self.store.put(f"composerData:{self.id}", self.data)
        return self

    def write(self, name, kind, **content):
        bubble = {"_v": 3, "type": kind, "text": "", "createdAt": clock.to_iso(now()), "requestId": PLANTED}
        self.store.put(f"bubbleId:{self.id}:{name}", bubble | content)

    def add(self, kind, **content):
        self.bubbles.append(new_id())
        self.write(self.bubbles[-1], kind, **content)
        return self.save()

    def user(self, text, **more):
        return self.add(1, text=text, **more)

    def assistant(self, text, **more):
        return self.add(2, text=text, **more)

    def tool(self, name, arguments, result, **more):
        params = arguments | {"repositoryInfo": {"repoOwner": PLANTED}, "pathEncryptionKey": PLANTED}
        given = {"name": name, "status": "completed", "rawArgs": json.dumps(arguments), "params": json.dumps(params)}
        return self.add(2, toolFormerData=given | {"result": json.dumps(result | {"encryptionKey": PLANTED})} | more)


class CursorTranscript:
    def __init__(self, home, folder, session=None):
        self.id, slug = session or new_id(), "-".join("".join(c if c.isalnum() else " " for c in str(folder)).split())
        self.path = home / ".cursor/projects" / slug / "agent-transcripts" / self.id / f"{self.id}.jsonl"
        self.path.parent.mkdir(parents=True, exist_ok=True)

    def add(self, role, *blocks):
        with self.path.open("a") as file:
            file.write(json.dumps({"role": role, "message": {"content": blocks}}) + "\n")
        return self

    def user(self, text):
        return self.add(
            "user", {"type": "text", "text": f"<attached>x</attached>\n<user_query>\n{text}\n</user_query>"}
        )

    def assistant(self, text, *calls):
        calls = [{"type": "tool_use", "name": name, "input": arguments} for name, arguments in calls]
        return self.add("assistant", {"type": "text", "text": f"{text}\n\n[REDACTED]"}, *calls)


def request(text, *response, calls=(), state=1, **more):
    """`calls` are as the model made them, each a name, its arguments and its output."""
    made = [{"name": name, "arguments": json.dumps(given), "id": str(at)} for at, (name, given, _) in enumerate(calls)]
    results = {str(at): {"content": [{"value": output}]} for at, (_, _, output) in enumerate(calls)}
    metadata = {"toolCallRounds": [{"toolCalls": made}], "toolCallResults": results, "renderedUserMessage": PLANTED}
    return {
        "requestId": f"request_{new_id()}",
        "timestamp": now(),
        "message": {"text": text},
        "modelId": "copilot/gpt-5",
        "response": [{"value": each} if isinstance(each, str) else each for each in response],
        "modelState": {"value": state},
        **({"result": {"metadata": metadata | {"promptTokens": 100, "outputTokens": 10}}} if state else {}),
        **more,
    }


def invocation(tool, **data):
    return {"kind": "toolInvocationSerialized", "toolId": tool, "isConfirmed": {"type": 1}, "toolSpecificData": data}


class VsCodeChat:
    def __init__(self, home, folder=None, *requests, window=None, **more):
        self.id, user = new_id(), home / ".config/Code/User"
        storage = user / "workspaceStorage" / (window or new_id().replace("-", ""))
        place = storage / "chatSessions" if folder else user / "globalStorage/emptyWindowChatSessions"
        place.mkdir(parents=True, exist_ok=True)
        if folder:
            kind = "workspace" if folder.suffix == ".code-workspace" else "folder"
            (storage / "workspace.json").write_text(json.dumps({kind: folder.as_uri()}))
        with closing(_state_database(user / "globalStorage/state.vscdb", "DELETE")) as db:
            db.execute("INSERT INTO ItemTable VALUES ('secret://github', ?)", (PLANTED,))
        self.path = place / f"{self.id}.jsonl"
        self.document = {"version": 3, "sessionId": self.id, "creationDate": now(), "requesterUsername": PLANTED}
        self.document |= {"inputState": {"selectedModel": {"account": PLANTED}}, "requests": list(requests), **more}
        self.compact()

    def compact(self):
        self.path.write_text(json.dumps({"kind": 0, "v": self.document}) + "\n")
        return self.change(1, ["inputState", "inputText"], v=PLANTED)

    def change(self, kind, path, **more):
        with self.path.open("a") as file:
            file.write(json.dumps({"kind": kind, "k": path, **more}) + "\n")
        return self

    def ask(self, asked, at=None):
        self.document["requests"][len(self.document["requests"]) if at is None else at :] = [asked]
        return self.change(2, ["requests"], v=[asked], **({} if at is None else {"i": at}))


def chatgpt(session, *said, title="Chat", updated=1_750_000_000):
    """Each of `said` is a text, by the person and the model in turn, or a whole message."""
    nodes, last = {"root": {"message": None, "parent": None}}, "root"
    for at, each in enumerate(said):
        role = ("user", "assistant")[at % 2]
        plain = {"author": {"role": role}, "content": {"content_type": "text", "parts": [each]}}
        about = {"create_time": 1_740_000_000.5 + at, "metadata": {"model_slug": "gpt-5", "request_id": PLANTED}}
        name = f"{session}-{at}-{len(str(each))}"
        nodes[name], last = {"parent": last, "message": about | (plain if isinstance(each, str) else each)}, name
    return {
        "id": session,
        "title": title,
        "create_time": 1_740_000_000,
        "update_time": updated,
        "mapping": nodes,
        "current_node": last,
    }


def claude_ai(session, *said, title="Chat", updated=1_750_000_000):
    messages, last = [], "00000000-0000-4000-8000-000000000000"
    for at, each in enumerate(said):
        about = {"uuid": f"{session}-{at}-{len(str(each))}", "sender": ("human", "assistant")[at % 2]}
        about |= {"parent_message_uuid": last, "created_at": clock.to_iso((1_740_000_000 + at) * 1000)}
        messages.append(about | ({"content": [{"type": "text", "text": each}]} if isinstance(each, str) else each))
        last = about["uuid"]
    times = {"created_at": clock.to_iso(1_740_000_000_000), "updated_at": clock.to_iso(updated * 1000)}
    return {"uuid": session, "name": title, **times, "account": {"uuid": PLANTED}, "chat_messages": messages}


def download(path, *parts):
    """Each part is a list of conversations."""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in ("user.json", "users.json"):
            archive.writestr(name, json.dumps([{"email": PLANTED}]))
        for number, part in enumerate(parts):
            archive.writestr(f"conversations-{number:03}.json" if parts[1:] else "conversations.json", json.dumps(part))
    return path
