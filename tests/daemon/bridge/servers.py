"""MCP servers on loopback for the bridge to talk to."""

import contextlib
import http.server
import json
import os
import queue
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

from tests.rig import needs

MODERN = {"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}}
ONLY_LOOPBACK = ["unshare", "-rn", "sh", "-c", 'PATH="$PATH:/usr/sbin" ip link set lo up && exec "$@"', "sh"]
CHANGED = {"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}


class SdkServer:
    def __init__(self, major, style="sse", state="stateful"):
        self._python = sys.executable if major == 2 else os.environ.get("MMWD_TEST_MCP1_PYTHON")
        needs.that(self._python, "a Python with mcp 1.x in MMWD_TEST_MCP1_PYTHON; see .ci/needs/bridge.sh")
        self._options, self.port = [style, state], 0

    def __enter__(self):
        command = [self._python, "-P", Path(__file__).with_name("sdk_server.py"), str(self.port), *self._options]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE)
        self.port = int(self.process.stdout.readline())
        self.env = {"MMW_ENDPOINT": f"http://127.0.0.1:{self.port}", "MMW_API_KEY": "right"}
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()


def tool(name, *, reads=False, **properties):
    schema = {"type": "object", "properties": properties}
    return {"name": name, "inputSchema": schema, "annotations": {"readOnlyHint": reads}}


def done(message, text="done", **more):
    return {"jsonrpc": "2.0", "id": message["id"], "result": {"content": [{"type": "text", "text": text}], **more}}


def event(message):
    return b"data: %b\n\n" % json.dumps(message).encode()


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        self.server.connections.append(self.connection)
        with contextlib.suppress(OSError):
            super().handle()

    def reply(self, body=b"", status=200, **headers):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content_Type": "application/json", "Content_Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(body)

    def stream(self, *chunks):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.writelines(chunks)

    def trickle(self, *chunks):
        for chunk in chunks:
            self.wfile.write(chunk)
            time.sleep(0.05)

    def hang_up(self):
        self.close_connection = True

    def hang(self):
        """Until the caller hangs up."""
        self.rfile.read()
        self.server.hang_ups += 1

    def _tell_changes(self):
        self.stream()
        self.server.listeners.append(self.wfile)
        self.rfile.read()

    def do_GET(self):
        if position := self.headers["Last-Event-ID"]:
            self.stream(self.server.resumable[position])
        else:
            self._tell_changes()

    def do_DELETE(self):
        self.server.ended.append(self.headers["Mcp-Session-Id"])
        self.reply()

    def do_POST(self):
        server, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        if self.path != server.path:
            moved = server.moved.get(self.path)
            return self.reply(status=307, Location=moved) if moved else self.reply(status=404)
        if self.headers["Authorization"] != f"Bearer {server.key}":
            return self.reply({"error": "no such key"}, 401)
        message = json.loads(body)
        server.heard.append((message, self.headers))
        method = message.get("method")
        if server.faults.get(method):
            return server.faults[method].pop(0)(self, message)
        if method is None:
            server.replies.put(message)
        if method is None or "id" not in message:
            return self.reply(status=202)
        return self._answer(method, message)

    def _answer(self, method, message):
        server, offer = self.server, {"capabilities": {"tools": {"listChanged": True}}}

        def succeed(result, **headers):
            self.reply({"jsonrpc": "2.0", "id": message["id"], "result": result}, **headers)

        if server.is_modern and "_meta" not in message["params"]:
            self.reply({"jsonrpc": "2.0", "id": message["id"], "error": {"code": -32602, "message": "_meta"}}, 400)
        elif server.is_modern and method == "server/discover":
            succeed({"supportedVersions": ["2026-07-28"], **offer})
        elif method == "initialize":
            succeed({"protocolVersion": "2025-11-25", **offer}, Mcp_Session_Id=server.session)
        elif not server.is_modern and self.headers["Mcp-Session-Id"] != server.session:
            self.reply(status=404 if self.headers["Mcp-Session-Id"] else 400)
        elif method == "subscriptions/listen":
            self._tell_changes()
        elif method == "tools/list":  # One tool a page.
            page = int(message["params"].get("cursor", 0))
            more = {"nextCursor": str(page + 1)} if server.tools[page + 1 :] else {}
            succeed({"tools": server.tools[page : page + 1], **more})
        else:
            server.ran.append(message["params"]["name"])
            self.reply(done(message))


class ScriptedServer:
    """Answers by the rules, but for the faults that a test queues for a method."""

    def __init__(self, *, is_modern=False):
        self._server, self.port = None, 0
        self.is_modern, self.session, self.key, self.path, self.moved = is_modern, "first", "right", "/mcp", {}
        self.tools = [tool("look", reads=True), tool("write")]
        self.faults, self.resumable, self.replies, self.hang_ups = {}, {}, queue.Queue(), 0
        self.heard, self.ran, self.ended, self.connections, self.listeners = [], [], [], [], []

    def __enter__(self):
        self._server = http.server.ThreadingHTTPServer(
            ("127.0.0.1", self.port), lambda connection, address, _: _Handler(connection, address, self)
        )
        self.port = self._server.server_port
        self.env = {"MMW_ENDPOINT": f"http://127.0.0.1:{self.port}", "MMW_API_KEY": "right"}
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.stop()

    start = __enter__

    def stop(self):
        self._server.shutdown()
        self._server.server_close()
        for connection in self.connections:
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def on_call(self, *faults):
        self.faults["tools/call"] = list(faults)

    def got(self, method):
        return [(message, headers) for message, headers in self.heard if message.get("method") == method]
