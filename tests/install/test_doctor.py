"""Each finding, from a fault that is really there. Those about the service are in test_service.py."""

import http.server
import json
import os
import re
import socket
import ssl
import subprocess
import sys
import threading
from typing import get_args

import pytest
import trustme

from mmwd.install.doctor.findings import Kind
from tests.install.support import CONFIGS, add_clients, examine, mend, only_finding, write
from tests.rig import needs
from tests.rig.hub import Hub
from tests.rig.machine import BIN, Machine, eventually
from tests.rig.proxy import FaultProxy
from tests.rig.transcripts import Claude, noise

AGENT = str(BIN / "mmw-agent")


@pytest.fixture(scope="module")
def shared_hub(tmp_path_factory):
    with Hub(tmp_path_factory.mktemp("hub")) as hub:
        yield hub.start()


@pytest.fixture(scope="module")
def _warm_machine(tmp_path_factory):
    with Machine(tmp_path_factory.mktemp("laptop")) as machine:
        yield machine


@pytest.fixture
def patient(_warm_machine):
    """One daemon serves the tests that change only configs and variables."""
    yield _warm_machine
    for path in (*CONFIGS.values(), ".mmw/config.toml"):
        (_warm_machine.home / path).unlink(missing_ok=True)
        if path.count("/") and not path.startswith(".mmw") and (folder := (_warm_machine.home / path).parent).exists():
            folder.rmdir()


@pytest.fixture
def closed_port(cleanup):
    held = cleanup.enter_context(socket.socket())
    held.bind(("127.0.0.1", 0))
    return held.getsockname()[1]


@pytest.fixture
def other_server(cleanup):
    """Speaks MCP at /mcp, has the old transport at /sse, and nothing else."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            is_known = self.headers["Authorization"] == "Bearer right"
            self.send_response({"/mcp": 200 if is_known else 401, "/sse": 405}.get(self.path, 404))
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(b'{"jsonrpc":"2.0","id":1,"result":{}}')

    server = cleanup.enter_context(http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler))
    threading.Thread(target=server.serve_forever, args=[0.02]).start()
    cleanup.callback(server.shutdown)
    return f"http://127.0.0.1:{server.server_port}"


def register(machine, client, **entry):
    table = {"opencode": "mcp", "vscode": "servers"}.get(client, "mcpServers")
    write(machine.home / CONFIGS[client], json.dumps({table: {"mmwd": {"command": AGENT, **entry}}}))


def test_every_finding_is_documented_and_tested():
    page = (needs.REPOSITORY / "docs/troubleshooting.md").read_text()
    tests = "".join(path.read_text() for path in (needs.REPOSITORY / "tests/install").glob("test_*.py"))
    assert set(re.findall(r"^\| `([a-z_]+)` \|", page, re.MULTILINE)) >= set(get_args(Kind))
    assert [kind for kind in get_args(Kind) if f'"{kind}"' not in tests] == []


@pytest.mark.parametrize(
    ("kind", "client", "entry"),
    [
        ("shim_missing", "cursor", {"command": None}),
        ("shim_missing", "cursor", {"command": None, "url": "https://hub.test/mcp"}),
        ("shim_path_gone", "claude", {"command": "/gone/mmw-agent"}),
        ("shim_path_gone", "claude-desktop", {"command": "mmw-agent"}),
        ("shim_disabled", "opencode", {"enabled": False}),
        ("shim_fails", "gemini", {"env": {"PYTHONHOME": "/gone"}}),
        ("shim_fails", "vscode", {"env": {"MMW_SCOPE": "everything"}}),
        ("shim_fails", "cursor", {"args": ["--help"]}),
        ("wrong_transport", "claude", {"type": "sse"}),
        ("state_folder_differs", "cursor", {"env": {"MMW_AGENT_HOME": "~/other"}}),
        ("sessions_folder_differs", "cursor", {"env": {"MMW_SESSIONS_HOME": "~/other"}}),
    ],
)
def test_a_faulty_entry_is_found_and_the_named_command_mends_it(patient, kind, client, entry):
    register(patient, client, **entry)
    finding = only_finding(patient)
    assert (finding["id"], finding["client"]) == (kind, client)
    mend(patient, finding)
    assert not (patient.home / "other").exists()


def test_a_projects_own_entries_are_read_but_never_started(machine):
    project = machine.project(remote="git@example.com:acme/shop.git")
    claude, *_ = add_clients(machine)
    machine.ctl("install", "--yes", "--no-hook")
    write(project / "agent", f"#!/bin/sh\ntouch {project}/started\n").chmod(0o700)
    keyless = {"command": AGENT, "env": {"MMW_ENDPOINT": "https://hub.test"}}
    for name, table, entry in (
        (".mcp.json", "mcpServers", {"command": "/gone/mmw-agent"}),
        (".gemini/settings.json", "mcpServers", keyless),
        ("opencode.jsonc", "mcp", {"environment": {"MMW_AGENT_HOME": "~/other"}}),
        (".cursor/mcp.json", "mcpServers", {"command": "./agent"}),
        (".vscode/mcp.json", "servers", {"command": "${workspaceFolder}/agent"}),
    ):
        write(project / name, json.dumps({table: {"mmwd": entry}}))
    write(project / ".codex/config.toml", "[mcp_servers.mmwd]\nenabled = false\n")
    local = {"projects": {str(project): {"disabledMcpServers": ["mmwd"]}}}
    write(claude, json.dumps(json.loads(claude.read_text()) | local))
    (project / "src").mkdir()
    report = examine(machine, cwd=project / "src")
    assert [(each["client"], each["id"], each["fix"].split()[-1]) for each in report["findings"]] == [
        ("claude", "shim_path_gone", f"{project}/.mcp.json"),
        ("claude", "shim_disabled", str(claude)),
        ("codex", "shim_disabled", f"{project}/.codex/config.toml"),
        ("gemini", "key_missing", f"{project}/.gemini/settings.json"),
        ("opencode", "state_folder_differs", f"{project}/opencode.jsonc"),
    ]
    assert (str(report["passed"]).count("not started"), (project / "started").exists()) == (2, False)


def test_codex_does_not_hand_on_the_terminals_state_folder(machine):
    add_clients(machine, "codex", "claude")
    machine.ctl("install", "--yes", "--no-hook")
    machine.env["MMW_AGENT_HOME"] = str(machine.home / "elsewhere")
    finding = only_finding(machine)
    assert (finding["id"], finding["client"]) == ("state_folder_differs", "codex")
    mend(machine, finding)


def test_the_hook_of_an_older_version(machine):
    add_clients(machine, "gemini")
    machine.ctl("install", "--yes", "--no-hook")
    old = {"SessionStart": [{"hooks": [{"type": "command", "command": "mmwctl brief --hook"}]}]}
    path = machine.home / ".gemini/settings.json"
    path.write_text(path.read_text().replace("{", f'{{"hooks": {json.dumps(old)},', 1))
    finding = only_finding(machine)
    assert finding["id"] == "hook_outdated"
    mend(machine, finding)


def test_a_hook_whose_program_is_gone(machine):
    old = machine.home / "old"
    old.symlink_to(BIN)
    add_clients(machine, "codex")
    machine.run(old / "mmwctl", "install", "--yes", "--hook")
    old.unlink()
    findings = examine(machine)["findings"]
    assert [each["id"] for each in findings] == ["hook_path_gone", "shim_path_gone"]
    mend(machine, findings[0])


def test_files_that_do_not_parse_are_named_for_a_person_too(patient):
    write(patient.home / CONFIGS["codex"], "[mcp_servers")
    assert only_finding(patient)["id"] == "config_unreadable"
    path = write(patient.state / "config.toml", "scoop = 1")
    shown = patient.ctl("doctor", code=1).stdout
    assert all(part in shown for part in ("settings_unusable", "scoop", f"$ ${{EDITOR:-vi}} {path}"))


def test_faults_of_the_key(patient, shared_hub):
    def found(**key):
        return only_finding(patient, MMW_ENDPOINT=shared_hub.url, **key)

    assert found()["id"] == found(MMW_API_KEY=" ")["id"] == "key_missing"
    assert found(MMW_API_KEY="${KEY}")["id"] == "key_unexpanded"
    short = found(MMW_API_KEY=shared_hub.key[:-1])
    assert (short["id"], shared_hub.key[:20] in str(short)) == ("key_cut_short", False)
    assert found(MMW_API_KEY=shared_hub.key.swapcase().replace("MMW_", "mmw_"))["id"] == "key_rejected"


def test_each_client_hands_on_the_key_in_its_own_way(patient, shared_hub):
    def by_client(**variables):
        return {
            each["client"]: each["id"]
            for each in examine(patient, **variables)["findings"]
            if each["level"] == "problem"
        }

    for client, reference in {"claude": "${K}", "claude-desktop": "${K}", "cursor": "${env:K}"}.items():
        register(patient, client, env={"MMW_ENDPOINT": shared_hub.url, "MMW_API_KEY": reference})
    assert by_client() == {"claude": "key_unexpanded", "claude-desktop": "key_unexpanded", "cursor": "key_missing"}
    register(patient, "gemini")
    assert by_client(K=shared_hub.key, MMW_ENDPOINT=shared_hub.url, MMW_API_KEY=shared_hub.key) == {
        "claude-desktop": "key_unexpanded",
        "gemini": "key_missing",
    }


def test_faults_of_the_address(patient, shared_hub, other_server, closed_port):
    def found(url, key="right"):
        return [each["id"] for each in examine(patient, MMW_ENDPOINT=url, MMW_API_KEY=key)["findings"]]

    assert found(other_server) == []
    assert found(other_server, "wrong") == ["key_rejected"]
    assert found(f"{other_server}/docs") == found("ftp://hub.test") == found("") == ["wrong_url"]
    assert found(f"{other_server}/sse") == found(shared_hub.url.replace("http", "https")) == ["wrong_transport"]
    assert found(f"http://127.0.0.1:{closed_port}") == ["unreachable"]


def test_a_proxy_that_is_down(patient, closed_port):
    variables = {"MMW_ENDPOINT": "hub.test", "MMW_API_KEY": "key", "HTTPS_PROXY": f"http://127.0.0.1:{closed_port}"}
    assert only_finding(patient, **variables)["id"] == "proxy"


def test_a_certificate_from_an_unknown_authority(patient, shared_hub, cleanup):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    trustme.CA().issue_cert("127.0.0.1").configure_cert(context)
    front = cleanup.enter_context(FaultProxy(shared_hub.port, tls=context))
    finding = only_finding(patient, MMW_ENDPOINT=front.url, MMW_API_KEY=shared_hub.key)
    assert (finding["id"], "ca_file" in finding["cause"]) == ("certificate", True)


def test_consent_the_plan_and_the_subscription(machine, hub):
    session = Claude(machine).user("hello")
    machine.ctl("install", "--yes", "--no-hook")
    machine.login(hub)
    finding = only_finding(machine)
    assert (finding["id"], finding["client"], finding["fix"]) == ("consent_missing", "claude", "mmwctl consent")
    machine.consent()
    machine.sync()
    assert examine(machine)["findings"] == []
    hub.set("--max-bytes", "1000")
    session.user(noise(5000))
    machine.sync(code=1)
    assert only_finding(machine)["id"] == "sync_failing"
    hub.set("--subscription", "suspended")
    assert only_finding(machine)["id"] == "subscription"


def test_an_older_daemon(machine, cleanup):
    older = "import mmwd; mmwd.__version__ = '0.0.1'; from mmwd.cli.daemon import main; main()"
    cleanup.callback(subprocess.Popen([sys.executable, "-c", older], env=machine.env).wait, 30)
    cleanup.callback(machine.kill)
    eventually(machine.daemon)
    assert only_finding(machine)["id"] == "daemon_outdated"
    assert examine(machine)["findings"] == []


def test_a_daemon_that_cannot_start(machine):
    (machine.state / "archive.db").mkdir(parents=True)
    assert only_finding(machine)["id"] == "daemon_failing"


def test_a_damaged_archive(machine):
    write(machine.state / "archive.db", "not a database " * 500)
    finding = only_finding(machine)
    assert (finding["id"], finding["fix"]) == ("archive_damaged", "mmwctl verify --repair")


def test_a_changed_format(machine):
    Claude(machine).user("hello").write({"type": "dialogue-v9", "utterance": "hello again"})
    machine.ctl("install", "--yes", "--no-hook")
    machine.sync()
    assert only_finding(machine)["id"] == "format_unknown"


def test_a_session_that_may_not_be_read(machine):
    if os.geteuid() == 0:
        machine.prefix = [needs.program("setpriv"), "--bounding-set=-dac_override,-dac_read_search"]
    Claude(machine).user("hello").path.chmod(0)
    machine.ctl("install", "--yes", "--no-hook")
    machine.sync()
    assert only_finding(machine)["id"] == "files_unreadable"


def test_a_low_disk(small_disk, machine, cleanup):
    small_disk(machine.state, 50)
    cleanup.callback(machine.kill)  # While its socket is still mounted.
    assert only_finding(machine)["id"] == "low_disk"


def test_too_few_watches(machine):
    Claude(machine).user("hello")
    machine.ctl("install", "--yes", "--no-hook")
    limited = [needs.program("unshare"), "--map-root-user", "sh", "-c"]  # The limit is the new namespace's own.
    needs.that(machine.run(*limited, "true").returncode == 0, "user namespaces")
    done = machine.run(*limited, "echo 1 >/proc/sys/user/max_inotify_watches && mmwctl sync")
    assert done.returncode == 0, done.stderr
    eventually(lambda: machine.status(code=None)["problems"])  # Watching begins after the first scan.
    finding = only_finding(machine)
    assert (finding["id"], "max_user_watches" in finding["fix"]) == ("watch_limit", True)
