"""Claude Code and Codex through the bridge. Server, daemon and client share a network with only loopback."""

import json
import os
import sys
from pathlib import Path

from tests.daemon.bridge.servers import ONLY_LOOPBACK, ScriptedServer, done
from tests.rig import needs
from tests.rig.machine import BIN, Machine
from tests.rig.real_client import run_client


def converse(home):
    with ScriptedServer() as server, Machine(home, CLIENT_NO_NETNS="1") as machine:
        agent = str(BIN / "mmw-agent")
        entry = {"command": agent, "env": server.env}
        (machine.home / ".claude.json").write_text(json.dumps({"mcpServers": {"mmwd": entry}}))
        (machine.home / ".codex").mkdir()
        variables = "".join(f'{name} = "{value}"\n' for name, value in server.env.items())
        config = f'[mcp_servers.mmwd]\ncommand = "{agent}"\nrequired = true\n[mcp_servers.mmwd.env]\n{variables}'
        (machine.home / ".codex/config.toml").write_text(config)
        machine.shim(**server.env).call("look")
        for client in ("claude", "codex"):
            server.on_call(lambda http, message, client=client: http.reply(done(message, f"a walrus for {client}")))
            turns = [{"mcp": "look", "server": "mmwd", "args": {}}, {"text": "Done."}]
            assert f"a walrus for {client}" in run_client(machine, client, machine.project(), turns, "Look")


def test_claude_code_and_codex_call_a_proxied_tool(machine):
    variables = {"CLIENTS_BIN": needs.real_clients(), "PATH": f"{os.environ['PATH']}:/usr/sbin"}
    ran = machine.run(*ONLY_LOOPBACK, sys.executable, "-m", __name__, machine.home, cwd=needs.REPOSITORY, **variables)
    assert ran.returncode == 0, ran.stderr


if __name__ == "__main__":
    converse(Path(sys.argv[1]))
