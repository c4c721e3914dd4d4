"""The least that a client of a stdio MCP server does."""

import json
import subprocess


class McpClient:
    def __init__(self, command, env, cwd):
        self.process = subprocess.Popen(command, env=env, cwd=cwd, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._id = 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()

    def send(self, message):
        line = message if isinstance(message, bytes) else json.dumps(message).encode()
        self.process.stdin.write(line + b"\n")
        self.process.stdin.flush()

    def receive(self):
        return json.loads(self.process.stdout.readline())

    def request(self, method, **params):
        self._id += 1
        self.send({"jsonrpc": "2.0", "id": self._id, "method": method, "params": params})
        while "id" not in (reply := self.receive()):
            pass
        assert reply["id"] == self._id
        return reply

    def initialize(self, version="2025-11-25", name="test"):
        about = {"name": name, "version": "1"}
        self.greeting = self.request("initialize", protocolVersion=version, capabilities={}, clientInfo=about)["result"]
        self.send({"jsonrpc": "2.0", "method": "notifications/initialized"})
        return self

    def tools(self):
        return {tool["name"]: tool for tool in self.request("tools/list")["result"]["tools"]}

    def call(self, tool, /, *, is_error=False, **arguments):
        reply = self.request("tools/call", name=tool, arguments=arguments)
        assert reply.get("result", {}).get("isError", False) == is_error, reply
        return reply["result"]["content"][0]["text"]
