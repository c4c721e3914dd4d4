"""agentsview and deja-vu, each with a scratch home and in a network namespace that has only loopback."""

import contextlib
import re
import shutil
import subprocess
from pathlib import Path

import psutil

from mmwd.memory.search.stopwords import STOPWORDS
from tests.rig.machine import eventually
from tests.rig.mcp_client import McpClient

_PORT = "18080"
_SESSION = re.compile(r'"session_id": ?"(?:codex:)?([^"]+)"')


def find_program(given):
    """The Go program itself: the package's Python launcher would add to its start-up."""
    venv = Path(shutil.which(given) or given).absolute().parents[1]
    return str(next(venv.glob("lib/*/site-packages/agentsview/bin/agentsview"), given))


class Peer:
    def __init__(self, program, machine):
        self.program, self.home = find_program(program), machine.home
        self.env = machine.env | {"AGENTSVIEW_TELEMETRY_ENABLED": "0", "AGENTSVIEW_DISABLE_UPDATE_CHECK": "1"}
        self.data = machine.home / ".agentsview"
        self._stack = contextlib.ExitStack()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._stack.close()

    def import_all(self):
        command = ["unshare", "-rn", self.program, "sync"]
        subprocess.run(command, env=self.env | {"AGENTSVIEW_NO_DAEMON": "1"}, check=True, capture_output=True)

    def serve(self):
        script = f'/usr/sbin/ip link set lo up && exec "$0" serve --no-browser --port {_PORT}'
        quiet = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
        server = subprocess.Popen(["unshare", "-rn", "sh", "-c", script, self.program], env=self.env, **quiet)
        self._stack.callback(server.wait)
        self._stack.callback(server.kill)
        self.server = psutil.Process(server.pid)
        self.inside = ["nsenter", "--target", str(server.pid), "--user", "--net", "--preserve-credentials"]
        eventually(lambda: f":{int(_PORT):04X} " in Path(f"/proc/{server.pid}/net/tcp").read_text(), 300)
        eventually(lambda: self.server.cpu_percent(1) < 5, 120)
        self.client = self._stack.enter_context(self.start_client()).initialize()

    def start_client(self):
        return McpClient([*self.inside, self.program, "mcp"], self.env, self.home)

    def _call(self, tool, **arguments):
        reply = self.client.request("tools/call", name=tool, arguments={"include_active": True, **arguments})
        return reply.get("result", {}).get("content", [{"text": ""}])[0]["text"]

    def ranked(self, query, limit=10, **filters):
        return self._call("search_sessions", query=query, limit=limit, **filters)

    def anywhere(self, pattern, limit=10):
        return self._call("search_content", pattern=pattern, limit=limit, include_one_shot=True, include_automated=True)

    def every_way(self, query):
        """It needs every word to match, so it is given keywords; a quoted part is its substring pattern."""
        keywords = " ".join(word for word in query.replace("?", "").split() if word.lower() not in STOPWORDS)
        quoted = re.search(r'"(.+?)"', query)
        ranked = _SESSION.findall(self.ranked(keywords))
        substring = _SESSION.findall(self.anywhere(quoted[1] if quoted else query, 50))
        return {"ranked": ranked, "substring": substring, "both": substring + ranked}


class DejaVu:
    """It has no daemon: each client starts a server of its own."""

    def __init__(self, program, machine):
        self._command, self._machine = ["unshare", "-rn", str(program)], machine
        self.data = machine.home / ".cache/deja"
        self._stack = contextlib.ExitStack()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._stack.close()

    def import_all(self):
        subprocess.run([*self._command, "index"], env=self._machine.env, check=True, capture_output=True)

    def serve(self):
        client = McpClient([*self._command, "mcp"], self._machine.env, self._machine.home)
        self.client, self.server = self._stack.enter_context(client).initialize(), psutil.Process(client.process.pid)
        self.ranked("warm up")

    def ranked(self, query, limit=10, project=""):
        """It cannot keep to a project."""
        reply = self.client.request("tools/call", name="recall", arguments={"query": query, "limit": limit})
        return reply.get("result", {}).get("content", [{"text": ""}])[0]["text"]

    anywhere = ranked
