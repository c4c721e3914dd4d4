"""Plans, limits, and what an operator needs."""

import http.client
import json
import resource
import shutil
import socket
import subprocess
import threading
from contextlib import closing
from zipfile import ZipFile

import anyio
import httpx
import psutil
import pytest

from mmwd.hub.db.deletion import MEMORY_TABLES
from mmwd.hub.db.storage import Storage
from mmwd.hub.http.rate_limits import RateLimits
from mmwd.hub.options import Options
from mmwd.hub.refusals import RefusalError
from mmwd.sync import wire
from tests.hub.sync.test_limits import CALLER, piece
from tests.hub.test_isolation import LINE, SECRET, sync
from tests.rig import needs
from tests.rig.machine import BIN, eventually, traces

pytestmark = pytest.mark.both_databases

ITEMS = [{"id": "a", "text": "The walrus sleeps."}]


def test_a_subscription_runs_out_by_its_dates(hub):
    person, app = hub.client(), hub.client(hub.add_key("dev", "--service"), "ann")
    person.text("remember", content="The walrus sleeps.")
    hub.set("--paid-until", "30d")
    app.add(*ITEMS)
    hub.set("--paid-until", "now")
    assert person.text("remember", content="x").startswith(
        "[MMW Notice]: This account is read-only during the grace period"
    )
    assert "walrus sleeps" in person.text("search", query="walrus")
    assert (app.route("add", items=ITEMS).status_code, app.ask("search", query="walrus")["found"]) == (402, 1)
    hub.set("--paid-until", "2020-01-01")
    assert person.text("search", query="walrus").startswith("[MMW Notice]: This account is suspended")
    assert "account is suspended" in app.route("search", query="walrus").json()["detail"]
    assert app.ask("forget", items=["a"])["events"] == 1
    hub.set("--subscription", "none")
    assert "has no active subscription" in app.text("memory_search", query="walrus")
    hub.set("--subscription", "active", "--max-bytes", "1kb")
    assert app.route("add", items=[*ITEMS, {"text": "x" * 1000}]).status_code == 402
    assert (app.ask("overview")["manifest"]["items"], hub.used_bytes()) == (0, 0)
    assert app.route("add", items=ITEMS).status_code == 200


def test_access_ends_with_the_key_or_the_organisation_and_is_audited(hub):
    member, outsider = hub.client(), hub.client(hub.add_key("solo"))
    assert hub.client(hub.add_key("dev", "--expires", "now")).rpc("ping").status_code == 401
    hub.set("--org", "Acme")
    hub.admin("org", "set", "acme", "--access-until", "now")
    assert [each.rpc("ping").status_code for each in (member, outsider)] == [403, 200]
    hub.admin("org", "set", "acme", "--access-until", "never")
    assert member.get("/v1/me").json()["org"] == "acme"
    hub.admin("key", "revoke", hub.key)
    assert member.rpc("ping").status_code == 401
    actions = [event["action"] for event in json.loads(hub.admin("audit", "dev", "--json"))["events"]]
    assert actions == ["key_added", "key_added", "account_changed", "org_changed", "org_changed", "key_revoked"]
    assert not traces(hub.machine.home, hub.key)


def test_probes_metrics_and_logs_behind_a_proxy(stopped_hub):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    hub = stopped_hub.start("--metrics-port", str(port), "--public-url", "https://Memory.example:443/")
    client = hub.client()
    assert client.get("/healthz").status_code == client.get("/readyz").status_code == 200
    assert client.rpc("ping", {"Origin": "https://memory.example"}).status_code == 200
    assert '="https://memory.example/.well-known/' in hub.client("x").rpc("ping").headers["WWW-Authenticate"]
    assert client.get(f"/{SECRET}?q={SECRET}").status_code == client.get("/metrics").status_code == 404
    request_id = client.call("search", query=SECRET).headers["X-Request-Id"]
    [line] = eventually(lambda: [json.loads(line) for line in hub.log().splitlines() if request_id in line])
    assert (line["route"], line["tool"], line["status"], line["credential"][:2]) == ("/mcp", "search", 200, "k-")
    metrics = httpx.get(f"http://127.0.0.1:{port}/metrics", trust_env=False).text
    assert 'mmw_hub_requests_total{route="/mcp",status="200"} 2.0' in metrics
    assert "mmw_hub_open_indexes 1.0" in metrics
    assert SECRET not in metrics + hub.log()
    hub.kill()
    client = hub.start("--min-free", "1000TB").client()
    assert (client.get("/readyz").status_code, client.get("/readyz").json()["disk"]) == (503, False)
    assert "low on disk" in client.text("remember", content="x")


def test_an_account_is_exported_whole_and_deleted_without_trace(indexes_on_disk, hub, tmp_path):
    person, key, other = hub.client(), hub.add_key("dev", "--service"), hub.client(hub.add_key("other"))
    sync(person, "push", wire.PushCall(CALLER, pieces=[piece(LINE)]))
    person.text("remember", content=f"A {SECRET} note.")
    other.text("remember", content="The heron stays.")
    ann, bob = hub.client(key, "ann"), hub.client(key, "bob")
    for app, word in ((ann, SECRET), (bob, "quokka")):
        app.add({"text": f"I got a {word} today."})
        assert app.ask("search", query=word)["found"] == 1
    assert "plays a" in person.text("search", query=SECRET)
    hub.admin("account", "export", "dev", tmp_path / "dev.zip")
    with ZipFile(tmp_path / "dev.zip") as bundle:
        assert bundle.read("memory/sessions/claude/s/branch-1.jsonl") == LINE
        assert json.loads(bundle.read("memory/notes.jsonl"))["text"] == f"A {SECRET} note."
        assert b"quokka" in bundle.read("end-users/bob/notes.jsonl")
        assert not any(b"heron" in bundle.read(name) for name in bundle.namelist())
    hub.admin("account", "delete", "dev", "--end-user", "bob", "--yes")
    assert (traces(hub.data, "quokka"), bob.route("ls").status_code, ann.route("ls").status_code) == ([], 404, 200)
    hub.admin("account", "delete", "dev", "--yes")
    assert (traces(hub.data, SECRET), person.rpc("ping").status_code) == ([], 401)
    assert "heron stays" in other.text("search", query="heron")


def test_an_add_that_was_under_way_leaves_nothing_of_a_deleted_account(app, hub):
    body = json.dumps({"items": [{"text": SECRET}]}).encode()
    with closing(http.client.HTTPConnection("127.0.0.1", hub.port)) as slow:
        slow.request("POST", "/v1/memory/add", body[:1], dict(app.headers) | {"Content-Length": len(body)})
        hub.admin("account", "delete", "shop", "--yes")
        slow.send(body[1:])
        assert (slow.getresponse().status, traces(hub.data, SECRET)) == (403, [])


def test_deletion_knows_every_table_that_holds_a_memory(tmp_path):
    with closing(Storage(tmp_path / "hub").db) as db:
        sql = "SELECT t.name FROM sqlite_master t, pragma_table_info(t.name) c WHERE c.name = 'memory'"
        assert {name for (name,) in db.rows(sql)} == set(MEMORY_TABLES)


def test_a_caller_past_its_rate_is_told_to_wait_and_others_are_not(stopped_hub):
    hub = stopped_hub.start("--user-rate", "1", "--account-rate", "20")
    key, calm = hub.add_key("shop", "--service"), hub.client()
    ann, bob = hub.client(key, "ann"), hub.client(key, "bob")

    def refusal(send):
        refused = next(response for _ in range(5000) if (response := send()).status_code == 429)
        assert refused.headers["Retry-After"] == "1"
        return refused.json()["detail"]

    assert "end user" in refusal(lambda: ann.route("ls"))
    assert "end user" in refusal(lambda: ann.call("memory_ls"))
    assert bob.route("ls").status_code == 404
    assert "account" in refusal(lambda: bob.get("/v1/me"))
    assert calm.rpc("ping").status_code == 200


def test_an_end_user_has_four_requests_at_once(app, hub, cleanup):
    def refusal_after_one_more():
        unfinished = cleanup.enter_context(closing(http.client.HTTPConnection("127.0.0.1", hub.port)))
        unfinished.request("POST", "/v1/memory/add", b"{", dict(app.headers) | {"Content-Length": "9"})
        return app.route("ls").json()["detail"].partition("may have")[2]

    assert "4 requests at once" in eventually(refusal_after_one_more)
    assert app.post("/v1/memory/ls", headers={"X-Twin-Account": "bob"}).status_code == 404


def test_an_account_with_slow_work_leaves_threads_for_the_others():
    async def run():
        limits, release = RateLimits(Options()), threading.Event()
        async with anyio.create_task_group() as group:
            try:
                for _ in range(128):
                    group.start_soon(limits.run, "busy", release.wait)
                await anyio.wait_all_tasks_blocked()
                with pytest.raises(RefusalError, match="too many"):
                    await limits.run("busy", release.wait)
                with anyio.fail_after(30):
                    assert await limits.run("calm", lambda: "answered") == "answered"
            finally:
                release.set()

    anyio.run(run)


def test_systemd_accepts_the_unit(tmp_path):
    unit = shutil.copy(needs.REPOSITORY / "systemd/mmw-hub.service", tmp_path)
    (tmp_path / "mmw-hub.service").write_text(
        (tmp_path / "mmw-hub.service").read_text().replace("/opt/mmwd/bin", str(BIN))
    )
    done = subprocess.run([needs.program("systemd-analyze"), "verify", unit], capture_output=True, text=True)
    assert (done.returncode, "mmw-hub" in done.stderr) == (0, False), done.stderr


@pytest.mark.skipif(not hasattr(psutil.Process, "rlimit"), reason="needs Linux")
def test_a_hub_takes_the_descriptors_that_a_low_hard_limit_allows(stopped_hub):
    stopped_hub.machine.prefix = ["sh", "-c", 'ulimit -Sn 256; ulimit -Hn 1000; exec "$@"', "sh"]
    assert psutil.Process(stopped_hub.start().process.pid).rlimit(resource.RLIMIT_NOFILE) == (1000, 1000)
