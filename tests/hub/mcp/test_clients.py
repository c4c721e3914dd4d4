"""Other people's MCP clients against the hub, all in one network namespace that has only loopback."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.rig import needs
from tests.rig.mcp_client import McpClient
from tests.rig.real_client import run_client

HERE, RELAY = Path(__file__).parent, "http://127.0.0.1:8378"
SCENARIOS = {
    "2025-06-18": "server-initialize ping tools-list",
    "2025-11-25": "server-initialize ping tools-list dns-rebinding-protection",
    "2026-07-28": "tools-list http-header-validation dns-rebinding-protection server-sse-multiple-streams "
    "server-stateless caching",
}


@pytest.fixture
def hub(stopped_hub, machine):
    needs.that(os.geteuid() == 0, "root, to share a network namespace")
    stopped_hub.machine.env["PATH"] += ":/usr/sbin"
    stopped_hub.machine.prefix = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    stopped_hub.start("--public-url", RELAY)
    machine.prefix = ["nsenter", "--net", "--target", str(stopped_hub.process.pid)]
    return stopped_hub


@pytest.fixture
def node_tool():
    needs.that(os.environ.get("MMWD_TEST_CONFORMANCE"), "Node 22 and its tools; see .ci/needs/conformance.sh")
    folder = Path(os.environ["MMWD_TEST_CONFORMANCE"])
    return lambda name: [folder / "node/bin/node", folder / "node_modules/.bin" / name]


def test_the_conformance_scenarios_pass(node_tool, hub, machine, cleanup):
    command = [*machine.prefix, sys.executable, HERE / "relay.py", RELAY.rpartition(":")[2], hub.url, hub.key]
    relay = cleanup.enter_context(subprocess.Popen(command, env=machine.env, stdout=subprocess.PIPE))
    cleanup.callback(relay.kill)
    assert relay.stdout.readline() == b"ready\n"
    suite = [*node_tool("conformance"), "server", "--url", f"{RELAY}/mcp"]
    failed = []
    for version, scenarios in SCENARIOS.items():
        for scenario in scenarios.split():
            baseline = ["--expected-failures", HERE / "conformance_baseline.yml"]
            done = machine.run(*suite, "--scenario", scenario, "--spec-version", version, *baseline)
            if done.returncode or "SUCCESS" not in done.stdout:
                failed.append(f"{version} {scenario}\n{done.stdout}{done.stderr}")
    assert not failed, "\n".join(failed)


def test_mcp_remote_reaches_an_end_users_memory(node_tool, hub, machine):
    headers = [
        "--header",
        f"Authorization: Bearer {hub.add_key('shop', '--service')}",
        "--header",
        "X-Twin-Account: ann",
    ]
    command = [*machine.prefix, *node_tool("mcp-remote"), f"{hub.url}/v1/mcp", "--transport", "http-only", *headers]
    with McpClient(command, machine.env, machine.home) as client:
        assert "memory_add" in client.initialize().tools()
        client.call("memory_add", items=[{"text": "The walrus sleeps."}])
        assert json.loads(client.call("memory_search", query="walrus"))["found"] == 1


def test_codex_finds_what_claude_code_saved_with_no_daemon(hub, machine):
    url, bearer = f"{hub.url}/mcp", f"Bearer {hub.key}"
    server = {"type": "http", "url": url, "headers": {"Authorization": bearer}}
    (machine.home / ".claude.json").write_text(json.dumps({"mcpServers": {"mmwd": server}}))
    (machine.home / ".codex").mkdir()
    (machine.home / ".codex/config.toml").write_text(
        f'[mcp_servers.mmwd]\nurl = "{url}"\nrequired = true\nhttp_headers = {{ Authorization = "{bearer}" }}\n'
    )
    machine.env["CLIENT_NO_NETNS"] = "1"

    def use(client, tool, **arguments):
        turns = [{"mcp": tool, "server": "mmwd", "args": arguments}, {"text": "Done."}]
        return run_client(machine, client, machine.project(), turns, "Go on.")

    assert "Saved note" in use("claude", "remember", content="The walrus cache lasts 93 seconds.")
    found = use("codex", "search", query="walrus")
    assert "93 seconds" in found
    assert "claude@hub" in found
