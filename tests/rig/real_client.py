"""Run a real coding client, headless and with only loopback, against a scripted model."""

import json
import os

from tests.rig import needs
from tests.rig.machine import BIN

RUN_CLIENT = needs.REPOSITORY / "tests/tools/run_client.sh"


def register_shim(machine):
    agent = str(BIN / "mmw-agent")
    (machine.home / ".claude.json").write_text(json.dumps({"mcpServers": {"mmwd": {"command": agent}}}))
    (machine.home / ".codex").mkdir(exist_ok=True)
    (machine.home / ".codex/config.toml").write_text(f'[mcp_servers.mmwd]\ncommand = "{agent}"\n')
    settings = {
        ".gemini/settings.json": {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "mcpServers": {"mmwd": {"command": agent}},
        },
        ".config/opencode/opencode.json": {"mcp": {"mmwd": {"type": "local", "command": [agent]}}},
    }
    for name, content in settings.items():
        (machine.home / name).parent.mkdir(parents=True, exist_ok=True)
        (machine.home / name).write_text(json.dumps(content))


def _run(machine, client, cwd, turns, prompt, *arguments, **variables):
    script = machine.home / "script.json"
    script.write_text(json.dumps(turns))
    variables |= {"CLIENTS_BIN": needs.real_clients(), "PATH": f"{BIN}:{os.environ['PATH']}:/usr/sbin"}
    done = machine.run("bash", RUN_CLIENT, client, machine.home, script, prompt, *arguments, cwd=cwd, **variables)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def run_subcommand(machine, client, cwd, *arguments):
    """One of the client's commands that asks no model, such as `opencode import`."""
    return _run(machine, client, cwd, [], "", *arguments, CLIENT_BARE="1")


def drive_codex(machine, cwd, order):
    return _run(machine, "codex", cwd, [], "", CODEX_ORDER=order)


def run_client(machine, client, cwd, turns, prompt, *arguments, **variables):
    """Gives the last request that the model was sent, as text."""
    log = machine.home / "model-requests.jsonl"
    log.unlink(missing_ok=True)
    _run(machine, client, cwd, turns, prompt, *arguments, **variables)
    return "".join(json.dumps(body, ensure_ascii=False) for body in requests_made(machine)[-1:])


def requests_made(machine):
    """The bodies that the last run sent, but for those that ask for a title or a summary."""
    requests = map(json.loads, (machine.home / "model-requests.jsonl").read_bytes().splitlines())
    return [each["body"] for each in requests if each["turn"] is not None]
