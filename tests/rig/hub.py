"""A real hub on loopback."""

import json
import subprocess
from functools import cached_property
from pathlib import Path

from tests.rig.machine import Machine


class Hub:
    def __init__(self, home):
        self.machine = Machine(home)
        self.data = Path(home) / ".mmw-hub"
        self.port, self.process = 0, None

    def __enter__(self):
        return self

    def __exit__(self, *_):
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

    def used_bytes(self):
        return sum(each["used_bytes"] for each in json.loads(self.admin("account", "list", "--json"))["accounts"])
