"""The hooks in the real clients. MMWD_TEST_ALL_CLIENTS=1 adds the slower ones."""

import json
import os

import pytest

from tests.install.support import add_clients, examine
from tests.rig.real_client import drive_codex, requests_made, run_client
from tests.rig.transcripts import Claude

CLIENTS = ["claude", "codex", *["gemini"] * bool(os.environ.get("MMWD_TEST_ALL_CLIENTS"))]
DONE = {"text": "Done."}


def trust_in_codex(machine):
    """With the hashes that Codex itself gives."""
    assert "hook_untrusted" in str(examine(machine))
    drive_codex(machine, machine.project(), "trust")
    assert "hook_untrusted" not in str(examine(machine))


@pytest.mark.parametrize("client", CLIENTS)
def test_the_model_is_briefed_told_of_a_fix_and_reminded_after_a_compaction(machine, client):
    add_clients(machine, client)
    project, error = machine.project(), "error: the walrus lockfile is invalid"
    (project / "build").write_text(f"echo {error} >&2; exit 1")
    earlier = Claude(machine).user("Migrate the invoices")
    earlier.call("Bash", {"command": "sh build"}, error, is_error=True).tool("relock --all", "").tool(
        "sh build", "Built"
    )
    machine.ctl("install", "--yes", "--no-service", "--client", client)
    machine.ctl("remember", "Deploys go out on Tuesdays", cwd=project)
    if client == "codex":
        trust_in_codex(machine)
    turns = [{"shell": "sh build"}, {"input_tokens": 990_000, "text": "Done. " * 30_000}]
    sent = run_client(machine, client, project, turns, "Build it, and never touch the vendor folder")
    assert ("Tuesdays" in json.dumps(requests_made(machine)[0]), "ran: relock --all" in sent) == (True, True)

    [session] = machine.sessions().keys() - {earlier.id}
    if client == "gemini":
        settings = machine.home / ".gemini/settings.json"
        settings.write_text(settings.read_text().replace("{", '{"model": {"compressionThreshold": 0.000001},', 1))
    resuming = "resume" if client == "codex" else "--resume", session
    sent = run_client(machine, client, project, [DONE], "/compact" if client == "claude" else "Go on", *resuming)
    if client != "codex":
        sent = run_client(machine, client, project, [DONE], "Go on", *resuming)
    assert "- Build it, and never touch the vendor folder" in sent
    machine.sync()
    assert not any(word in machine.export(session) for word in (b"Tuesdays", b"relock"))
