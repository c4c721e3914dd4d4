"""After `install` and nothing else, the four real clients share one memory."""

from tests.install.support import add_clients
from tests.rig.real_client import run_client

FACTS = {
    "claude": ("pelican queue", "417 jobs"),
    "codex": ("heron pool", "58 threads"),
    "gemini": ("ocelot batch", "731 rows"),
    "opencode": ("lemur timeout", "26 minutes"),
}


def test_each_client_finds_what_the_one_before_it_said(machine):
    project = machine.project()
    add_clients(machine, *FACTS)
    (machine.home / ".codex/config.toml").write_text("# Mine.\n")  # The sample's other server does not exist.
    machine.ctl("install", "--yes")
    machine.sync()
    asked, answer = FACTS["opencode"]
    run_client(machine, "opencode", project, [{"text": f"The {asked} has {answer}."}], "Look into it")
    for client in FACTS:
        subject, figure = FACTS[client]
        turns = [
            {"mcp": "search", "server": "mmwd", "args": {"query": asked}},
            {"text": f"The {subject} has {figure}."},
        ]
        assert answer in run_client(machine, client, project, turns, "Look it up"), client
        asked, answer = subject, figure


def test_the_hook_briefs_gemini_cli(machine):
    add_clients(machine, "gemini")
    machine.ctl("install", "--yes", "--hook")
    machine.ctl("remember", "Deploys go out on Tuesdays", cwd=machine.project())
    assert "Tuesdays" in run_client(machine, "gemini", machine.project(), [{"text": "Done."}], "Hello")
