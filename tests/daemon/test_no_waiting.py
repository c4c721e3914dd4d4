"""One caller's wait for a database or a folder holds up no other."""

import os
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from tests.rig.transcripts import Claude


def test_callers_are_answered_while_a_command_waits_for_the_archive(machine, hub):
    Claude(machine).user("a heron")
    machine.join(hub)
    shim = machine.shim().initialize()
    with ThreadPoolExecutor() as pool, closing(sqlite3.connect(machine.state / "archive.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        renaming = pool.submit(machine.ctl, "devices", "rename", "desk")
        for _ in range(300):
            assert "search" in shim.tools()
        assert not renaming.done()
        other.rollback()
        renaming.result()
    assert machine.status()["device"] == "desk"


def test_a_git_config_that_cannot_be_read_stops_nobody_and_loses_no_history(machine):
    shop = machine.project("shop", remote="https://git.example.com/acme/shop")
    before = Claude(machine, shop).user("a heron before")
    machine.sync()
    (shop / ".git/config").unlink()
    os.mkfifo(shop / ".git/config")
    after = Claude(machine, shop).user("a heron after")
    answer = machine.shim(shop).call("search", query="heron")
    assert (before.id in answer, after.id in answer) == (True, True)
    assert machine.shim(machine.project("other")).request("ping")["result"] == {}
