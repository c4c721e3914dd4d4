"""Setting the hooks, and what the doctor says of them."""

import json
from pathlib import Path

import pytest

from mmwd.install.doctor.hooks import check_hooks
from mmwd.install.hooks import hook_document, set_hooks_in
from mmwd.install.hosts import host_named
from tests.install.support import write
from tests.rig.machine import BIN


@pytest.fixture
def home(machine, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(machine.home / ".claude"))
    monkeypatch.setenv("GEMINI_CLI_HOME", str(machine.home))
    monkeypatch.chdir(machine.project(remote=""))
    return machine.home


def switch(client, programs):
    set_hooks_in(document := hook_document(host_named(client)), host_named(client), programs)
    document.save()
    return json.loads(document.path.read_text())


def findings(client):
    return [each.id for each in check_hooks(host_named(client), "mmwctl install")]


def test_only_its_own_entries_change_and_the_first_releases_hook_is_replaced(home):
    theirs, old = ({"hooks": [{"type": "command", "command": each}]} for each in ("date", f"{BIN}/mmwctl brief --hook"))
    write(home / ".gemini/settings.json", json.dumps({"model": "x", "hooks": {"SessionStart": [old, theirs]}}))
    assert findings("gemini") == ["hook_outdated"]
    hooks = switch("gemini", BIN)["hooks"]
    assert (hooks["SessionStart"], list(hooks)) == ([theirs], ["SessionStart", "BeforeAgent", "AfterTool"])
    assert switch("gemini", BIN)["hooks"] == hooks
    assert switch("gemini", None) == {"model": "x", "hooks": {"SessionStart": [theirs]}}


@pytest.mark.parametrize(
    ("client", "file", "trust"),
    [
        ("claude", ".claude/.claude.json", lambda folder: {"projects": {folder: {"hasTrustDialogAccepted": True}}}),
        ("gemini", ".gemini/trustedFolders.json", lambda folder: {"/": "DO_NOT_TRUST", f"{folder}/a": "TRUST_PARENT"}),
    ],
)
def test_the_doctor_names_a_folder_that_waits_for_trust(home, client, file, trust):
    switch(client, BIN)
    assert findings(client) == ["hook_untrusted"]
    write(home / file, json.dumps(trust(str(Path.cwd()))))
    assert findings(client) == []
