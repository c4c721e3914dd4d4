"""A real hub on loopback."""

import json
import shutil
import subprocess
from contextlib import ExitStack, closing
from functools import cached_property
from pathlib import Path

import httpx
import msgspec
import psutil

from mmwd.hub.db.postgres import Postgres
from mmwd.memory.store.sql.sqlite import Sqlite
from mmwd.sync import wire
from tests.rig import postgres
from tests.rig.machine import Machine, eventually, traces


class Hub:
    def __init__(self, home, database_url=""):
        self.machine = Machine(home)
        self.data = Path(home) / ".mmw-hub"
        self.port, self.process = 0, None
        self._clients = ExitStack()
        self.use_database(database_url)

    def use_database(self, url):
        self.database_url = self.machine.env["MMW_HUB_DATABASE_URL"] = url
        if url:
            postgres.IN_USE[self.data] = url

    def open_database(self):
        """For a test to look into."""
        return closing(Postgres(self.database_url, {}) if self.database_url else Sqlite(self.data / "hub.db", {}))

    def wipe(self):
        shutil.rmtree(self.data)
        if self.database_url:
            postgres.wipe(self.database_url)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        postgres.IN_USE.pop(self.data, None)
        self._clients.close()
        self.kill()

    def start(self, *options):
        command = [*self.machine.prefix, "mmw-hub", "serve", "--port", str(self.port), *options]
        with (self.machine.home / "hub.log").open("ab") as log:
            self.process = subprocess.Popen(command, env=self.machine.env, stdout=subprocess.PIPE, stderr=log)
        self.url = self.process.stdout.readline().decode().split()[-1]
        self.port = int(self.url.rpartition(":")[2])
        return self

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.communicate()
            self.process = None

    def cpu_times(self):
        return psutil.Process(self.process.pid).cpu_times()

    def admin(self, *arguments):
        done = self.machine.run("mmw-hub", *arguments)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def add_key(self, account="dev", *options):
        return json.loads(self.admin("key", "add", account, "--json", *options))["key"]

    @cached_property
    def key(self):
        return self.add_key()

    def set(self, *options):
        self.admin("account", "set", "dev", *options)

    def await_erasure(self, *texts):
        eventually(lambda: not any(traces(self.machine.home, text) for text in texts), 60)

    def log(self):
        return (self.machine.home / "hub.log").read_text()

    def used_bytes(self):
        return sum(each["used_bytes"] for each in json.loads(self.admin("account", "list", "--json"))["accounts"])

    def client(self, key=None, user=None):
        """An HTTP client that carries a key, and an end user's id if one is given."""
        headers = {"Authorization": f"Bearer {key or self.key}"} | ({"X-Twin-Account": user} if user else {})
        return self._clients.enter_context(Caller(base_url=self.url, headers=headers, trust_env=False, timeout=60))


class Caller(httpx.Client):
    def __init__(self, **options):
        super().__init__(verify=False, **options)  # Plain HTTP; loading certificates would take 30 ms each time.
        self.mcp_path = "/v1/mcp" if "X-Twin-Account" in self.headers else "/mcp"

    @cached_property
    def device_headers(self):
        """Of the device d1. A bearer that can link none is tried as it is."""
        call = wire.EnrolCall(wire.Caller("d1", "test", True), is_stored_key=False)
        answer = self.post(f"{wire.PREFIX}enrol", content=msgspec.msgpack.encode(call))
        return (
            {"Authorization": f"Bearer {msgspec.msgpack.decode(answer.content)['credential']}"}
            if answer.is_success
            else {}
        )

    def sync(self, name, call):
        body = call if isinstance(call, bytes) else msgspec.msgpack.encode(call)
        return self.post(wire.PREFIX + name, content=body, headers=self.device_headers)

    def rpc(self, method, headers=None, **params):
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        return self.post(self.mcp_path, json=message, headers=headers)

    def call(self, tool, **arguments):
        return self.rpc("tools/call", name=tool, arguments=arguments)

    def text(self, tool, **arguments):
        return self.call(tool, **arguments).raise_for_status().json()["result"]["content"][0]["text"]

    def route(self, name, **body):
        return self.post(f"/v1/memory/{name}", json=body)

    def ask(self, name, **body):
        response = self.route(name, **body)
        assert response.status_code == 200, response.text
        return response.json()

    def add(self, *items):
        """Add items, and wait until their facts are drawn."""
        added = self.ask("add", items=items)["items"]
        eventually(lambda: set(self.ask("status", ids=[each["id"] for each in added])["phases"].values()) == {"read"})
        return added
