"""Setting up the clients that declare their own entries."""

import json
import os
import threading
import time

from mmwd.sync.link import Receipt, lacks_consent
from tests.install.support import CONFIGS, add_clients, snapshot

ENTRIES = {  # A folder that shows that the client is there, its config, and what its entry needs.
    ".copilot": (".copilot/mcp-config.json", {"type": "local", "tools": ["*"]}),
    ".cline": (".cline/data/settings/cline_mcp_settings.json", {}),
    ".qwen": (".qwen/settings.json", {"alwaysLoadTools": True}),
    ".pi/agent": (".pi/agent/mcp.json", {"exposure": "direct"}),
    ".local/share/kilo": (".config/kilo/kilo.json", {"type": "local"}),
    ".local/share/opencode": (".config/opencode/opencode.json", {"type": "local"}),
}


def install(machine, *options):
    return machine.ctl("install", "--yes", "--no-hook", "--no-service", *options).stdout


def entry_in(path):
    [servers] = json.loads(path.read_text()).values()
    return servers["mmwd"]


def test_each_client_with_a_folder_is_registered_in_its_own_form_and_left_as_it_was(machine):
    for folder in ENTRIES:
        (machine.home / folder).mkdir(parents=True)
    before = snapshot(machine)
    install(machine)
    for config, needed in ENTRIES.values():
        assert "mmw-agent" in str((entry := entry_in(machine.home / config)).pop("command"))
        assert entry == needed
    machine.ctl("uninstall", "--yes")
    assert snapshot(machine) == before


def test_claude_desktop_reads_all_sessions_only_if_the_person_says_so(machine):
    add_clients(machine, "claude-desktop")
    config = machine.home / CONFIGS["claude-desktop"]
    assert "--desktop-scope all" in install(machine)
    assert "env" not in entry_in(config)
    code, shown = machine.in_terminal("mmwctl", "install", "--no-service", typed="project\nall\ny\n")
    assert (code, "Claude Desktop has no project" in shown, entry_in(config)["env"]) == (0, True, {"MMW_SCOPE": "all"})
    install(machine, "--desktop-scope", "notes")
    assert "env" not in entry_in(config)


def test_what_claude_code_writes_under_its_lock_is_not_lost_and_a_stale_lock_is_taken_over(machine):
    [config] = add_clients(machine, "claude")
    (lock := config.with_name(".claude.json.lock")).mkdir()

    def finish_writing():
        config.write_text('{"numStartups": 4}')
        lock.rmdir()

    (client := threading.Timer(3, finish_writing)).start()
    install(machine)
    client.join()
    assert (json.loads(config.read_text()).keys(), lock.exists()) == ({"numStartups", "mcpServers"}, False)
    lock.mkdir()
    os.utime(lock, (time.time() - 60,) * 2)
    machine.ctl("uninstall", "--yes")
    assert ("mmwd" in config.read_text(), lock.exists()) == (False, False)


def test_a_further_default_folder_waits_for_consent_without_holding_up_the_others():
    usual = ("claude", "/home/me/.claude")
    receipt = Receipt("account", "device", (usual,), "")
    assert not lacks_consent(receipt, [usual, ("claude", "/home/me/.config/Claude/local-agent-mode-sessions")])
    assert lacks_consent(receipt, [usual, ("claude", "/home/other/.claude")])
