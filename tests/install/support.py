"""Homes with clients in them, and the doctor's findings."""

import json
import shlex
import sys

APPS = "Library/Application Support" if sys.platform == "darwin" else ".config"
CONFIGS = {
    "claude": ".claude.json",
    "codex": ".codex/config.toml",
    "gemini": ".gemini/settings.json",
    "opencode": ".config/opencode/opencode.jsonc",
    "claude-desktop": f"{APPS}/Claude/claude_desktop_config.json",
    "cursor": ".cursor/mcp.json",
    "vscode": f"{APPS}/Code/User/mcp.json",
}
SAMPLES = {
    "claude": '{\n  "numStartups": 3,\n  "projects": {"/магазин": {"mcpServers": {}}},\n  "mcpServers": {}\n}',
    "codex": '# Mine.\nmodel = "o9" # fast\n\n[mcp_servers.docs]\ncommand = "docs"\n\n# The end.\n',
    "gemini": '{\n  // Mine.\n  "security": {"auth": {"selectedType": "gemini-api-key"}}\n}\n',
    "opencode": '{\n\t"$schema": "https://opencode.ai/config.json", /* Mine. */\n\t"mcp": {},\n}\n',
    "claude-desktop": '{"mcpServers": {"docs": {"command": "docs"}}}',
    "cursor": "",
    "vscode": '{\n    "servers": {\n        "docs": {"command": "docs"} // Mine.\n    },\n    "inputs": []\n}\n',
}


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def add_clients(machine, *names):
    return [write(machine.home / CONFIGS[name], SAMPLES[name]) for name in names or CONFIGS]


def snapshot(machine):
    paths = [path for path in machine.home.rglob("*") if machine.state not in (path, *path.parents)]
    return {path: (path.is_file() and path.read_bytes(), path.lstat().st_mode) for path in paths}


def examine(machine, **variables):
    done = machine.ctl("doctor", "--json", code=None, **variables)
    assert done.stdout, done.stderr
    report = json.loads(done.stdout)
    assert done.returncode == (not report["ok"]) == any(each["level"] == "problem" for each in report["findings"])
    return report


def only_finding(machine, **variables):
    findings = examine(machine, **variables)["findings"]
    assert len(findings) == 1, findings
    return findings[0]


def mend(machine, finding, **variables):
    """Run the doctor's own command, and see that nothing is left to find."""
    words = shlex.split(finding["fix"])
    assert words[0] == "mmwctl"
    machine.ctl(*words[1:], *["--yes"] * (words[1] == "install"), **variables)
    assert [each for each in examine(machine, **variables)["findings"] if each["id"] != "hook_untrusted"] == []
