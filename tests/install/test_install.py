import json
import tomllib

import pytest

from mmwd.install import jsonc
from tests.install.support import CONFIGS, SAMPLES, add_clients, examine, snapshot, write
from tests.rig import needs
from tests.rig.machine import BIN
from tests.rig.transcripts import Claude

AGENT = str(BIN / "mmw-agent")


def test_all_seven_clients_are_registered_once_and_left_as_they_were_found(machine):
    paths = add_clients(machine)
    Claude(machine).user("the walrus cache")
    before = snapshot(machine)
    shown = machine.ctl("install", "--dry-run", "--hook", "--scope", "all").stdout
    assert all(str(path) in shown for path in paths)
    assert "--yes" in machine.ctl("install", code=1).stderr
    assert (snapshot(machine), machine.state.exists()) == (before, False)

    machine.ctl("install", "--yes", "--hook")
    claude, codex, gemini, opencode, desktop, cursor, vscode = (path.read_text() for path in paths)
    assert json.loads(claude)["mcpServers"] == {"mmwd": {"type": "stdio", "command": AGENT}}
    assert tomllib.loads(codex)["mcp_servers"] == {"docs": {"command": "docs"}, "mmwd": {"command": AGENT}}
    assert jsonc.load(opencode)["mcp"] == {"mmwd": {"type": "local", "command": [AGENT]}}
    assert jsonc.load(vscode)["servers"]["mmwd"] == {"type": "stdio", "command": AGENT}
    assert [jsonc.load(text)["mcpServers"]["mmwd"] for text in (gemini, desktop, cursor)] == [{"command": AGENT}] * 3
    assert all("Mine." in text for text in (codex, gemini, opencode, vscode))
    installed = snapshot(machine)
    assert sum(b"mmw-agent --hook" in (data or b"") for data, _ in installed.values()) == 3
    assert "nothing to change" in machine.ctl("install", "--yes").stdout
    assert snapshot(machine) == installed
    report = examine(machine)
    assert [(each["id"], each["client"]) for each in report["findings"]] == [("hook_untrusted", "codex")]
    assert sum("starts the shim" in line for line in report["passed"]) == 7

    machine.sync()
    machine.ctl("uninstall", "--yes")
    assert (snapshot(machine), machine.daemon()) == (before, None)
    assert "nothing to change" in machine.ctl("uninstall", "--yes").stdout
    assert (machine.state / "archive.db").exists()


def test_a_person_is_asked_for_the_scope_and_the_hook_and_may_decline(machine):
    add_clients(machine, "codex")
    Claude(machine, cwd=machine.project("elsewhere")).user("the walrus cache")
    before = snapshot(machine)
    assert machine.in_terminal("mmwctl", "install", typed="all\ny\nn\n")[0] == 1
    assert snapshot(machine) == before
    assert machine.in_terminal("mmwctl", "install", typed="ALL\ny\ny\n")[0] == 0
    assert "mmw-agent --hook" in (machine.home / ".codex/hooks.json").read_text()
    machine.sync()
    assert "walrus cache" in machine.shim().initialize().call("search", query="walrus")
    assert "nothing to change" in machine.in_terminal("mmwctl", "install", typed="\n\n")[1]


def test_hooks_that_were_declined_stay_off_and_other_hooks_stay(machine):
    own = json.dumps({"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "date"}]}]}}, indent=2)
    path = write(machine.home / ".claude/settings.json", own)
    machine.ctl("install", "--yes", "--no-hook")
    machine.ctl("install", "--yes")
    assert path.read_text() == own
    machine.ctl("hook", "on")
    assert ("date" in path.read_text(), "mmw-agent --hook" in path.read_text()) == (True, True)
    machine.ctl("uninstall", "--yes")
    assert (path.read_text(), (machine.home / ".claude.json").exists()) == (own, False)


def test_what_was_added_after_install_survives_a_reinstall_and_an_uninstall(machine):
    machine.ctl("install", "--yes", "--client", "cursor")
    path = machine.home / CONFIGS["cursor"]
    mine = {"command": "uvx", "args": ["mmw-agent"], "timeout": 9, "env": {"MMW_SCOPE": "all"}}
    write(path, json.dumps({"mcpServers": {"mmwd": mine, "later": {"command": "x"}}}))
    machine.ctl("install", "--yes")
    assert json.loads(path.read_text())["mcpServers"]["mmwd"] == {"command": AGENT, "timeout": 9, "env": mine["env"]}
    machine.ctl("uninstall", "--yes")
    assert json.loads(path.read_text()) == {"mcpServers": {"later": {"command": "x"}}}


def test_only_a_full_path_in_opencode_db_is_written_down(machine):
    (cursor,), database = add_clients(machine, "cursor"), str(machine.home / "work.db")
    for given, written in ((database, {"OPENCODE_DB": database}), ("work.db", None)):
        machine.ctl("install", "--yes", OPENCODE_DB=given)
        assert json.loads(cursor.read_text())["mcpServers"]["mmwd"].get("env") == written


def test_another_server_of_that_name_is_announced_and_put_back(machine):
    direct = {"mcpServers": {"mmwd": {"url": "https://hub.test/mcp", "headers": {"Authorization": "Bearer k"}}}}
    path = write(machine.home / CONFIGS["cursor"], json.dumps(direct))
    assert "another server" in machine.ctl("install", "--yes").stdout
    assert json.loads(path.read_text()) == {"mcpServers": {"mmwd": {"command": AGENT}}}
    machine.ctl("uninstall", "--yes")
    assert json.loads(path.read_text()) == direct


def test_moved_folders_and_linked_configs_are_followed(machines, tmp_path):
    machine = machines("laptop", MMW_AGENT_HOME=str(tmp_path / "state"))
    real = write(tmp_path / "dotfiles/codex.toml", SAMPLES["codex"])
    real.chmod(0o640)
    (tmp_path / "codex").mkdir()
    (tmp_path / "codex/config.toml").symlink_to(real)
    machine.ctl("install", "--yes", CODEX_HOME=str(tmp_path / "codex"))
    variables = {"MMW_AGENT_HOME": str(machine.state), "CODEX_HOME": str(tmp_path / "codex")}
    assert tomllib.loads(real.read_text())["mcp_servers"]["mmwd"]["env"] == variables
    machine.ctl("uninstall", "--yes")
    assert (real.read_text(), real.stat().st_mode & 0o777) == (SAMPLES["codex"], 0o640)


@pytest.mark.parametrize("broken", ['{"mcpServers": ', '{"mcpServers": []}', "[]", "// Comment.\n{}"])
def test_a_broken_config_is_left_alone_and_the_others_are_done(machine, broken):
    claude, cursor = add_clients(machine, "claude", "cursor")
    write(claude, broken)
    assert str(claude) in machine.ctl("install", "--yes", code=1).stderr
    assert (claude.read_text(), AGENT in cursor.read_text()) == (broken, True)


def test_purge_erases_all_that_mmwd_wrote_and_nothing_else(machine, hub):
    session = Claude(machine).user("the walrus cache, and tusk-99")
    machine.ctl("install", "--yes", "--scope", "all")
    machine.join(hub)
    machine.ctl("exclude", machine.project("diary"))
    machine.ctl("redact", stdin=b"tusk-99")
    machine.sync()
    write(machine.state / ".link.json.0a1b2c3d.tmp", hub.key)
    mine = write(machine.state / "mine.txt", "mine")
    machine.ctl("uninstall", "--purge", code=1)
    assert machine.hits("walrus")
    assert "mine.txt" in machine.ctl("uninstall", "--purge", "--yes").stdout
    assert (list(machine.state.iterdir()), session.path.exists()) == ([mine], True)
    mine.unlink()
    machine.ctl("uninstall", "--purge", "--yes")
    assert not machine.state.exists()


@pytest.mark.parametrize(
    ("shell", "script"),
    [
        (
            "bash",
            'eval "$(mmwctl completion bash)"; COMP_WORDS=(mmwctl doc); COMP_CWORD=1; '
            "_mmwctl_completion mmwctl; echo $COMPREPLY",
        ),
        (
            "zsh",
            'autoload compinit; compinit -u; eval "$(mmwctl completion zsh)"; words=(mmwctl doc); CURRENT=2; '
            "_describe() { echo $completions_with_descriptions }; $_comps[mmwctl]",
        ),
        ("fish", "mmwctl completion fish | source; complete -C 'mmwctl doc'"),
    ],
    ids=["bash", "zsh", "fish"],
)
def test_tab_completes_in_each_shell(machine, shell, script):
    done = machine.run(needs.program(shell), "-c", script)
    assert done.stdout.startswith("doctor"), done.stderr
