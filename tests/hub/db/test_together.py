"""Two hub processes on one PostgreSQL behave as one hub."""

import re
from concurrent.futures import ThreadPoolExecutor

import msgspec

from mmwd.memory.store.entries import ForgetNote, Note
from mmwd.sync import wire
from tests.hub.signin.people import App, Person
from tests.hub.sync.test_limits import CALLER, acks, piece
from tests.hub.test_isolation import LINE, SECRET, sync
from tests.rig.fact_model import FactModel
from tests.rig.hub import Hub
from tests.rig.machine import eventually, indexed_terms, traces
from tests.rig.postgres import Postgres
from tests.rig.proxy import Balancer
from tests.rig.transcripts import Claude


def in_parallel(work, inputs):
    with ThreadPoolExecutor(8) as threads:
        return list(threads.map(work, inputs))


def remember(client, text):
    return re.search(r"n-\w+", client.text("remember", content=text))[0]


def test_a_write_through_one_is_seen_by_the_next_read_through_the_other(replicas):
    people, key = [hub.client() for hub in replicas], replicas[0].add_key("shop", "--service")
    apps = [hub.client(key, "ann") for hub in replicas]
    for turn in range(6):
        writer, reader = turn % 2, 1 - turn % 2
        note = remember(people[writer], f"About word{turn}x.")
        assert note in people[reader].text("search", query=f"word{turn}x")
        apps[writer].ask("add", items=[{"id": "one", "text": f"About word{turn}x."}])
        assert f"word{turn}x" in str(apps[reader].ask("search", query=f"word{turn}x"))
    replicas[0].admin("key", "revoke", key)
    assert [app.route("ls").status_code for app in apps] == [401, 401]


def test_machines_sync_and_forget_through_a_load_balancer(replicas, machines, cleanup):
    url = cleanup.enter_context(Balancer(replicas)).url
    laptop, desktop = machines("laptop"), machines("desktop")
    session = Claude(laptop).user("regrettable")
    laptop.join(replicas[0], url=url)
    desktop.login(replicas[0], url=url)
    for turn in range(4):  # Far sooner than a held call would end by itself.
        session.user(f"word{turn}x")
        eventually(lambda turn=turn: desktop.hits(f"word{turn}x"), 20)
    assert desktop.versions(session.id) == [session.bytes()]
    assert all("regrettable" in hub.client().text("search", query="regrettable") for hub in replicas)
    laptop.ctl("forget", session.id, "--yes")
    for hub in replicas:
        hub.await_erasure("regrettable")


def test_a_forget_is_hidden_on_all_at_once_and_erased_on_one_that_was_down(start_replicas, postgres_server):
    first, second, absent = hubs = start_replicas(postgres_server.new_database(), count=3)
    note = remember(first.client(), f"The walrus plays a {SECRET}.")
    leaver = first.add_key("leaver")
    remember(first.client(leaver), "The heron leaves.")
    for hub in hubs:
        assert note in hub.client().text("search", query="walrus")
        assert "leaves" in hub.client(leaver).text("search", query="heron")
        assert indexed_terms(hub.data, SECRET)
    absent.kill()
    assert sync(first.client(), "push", wire.PushCall(CALLER, [ForgetNote("f1", note)])).status_code == 200
    assert note not in second.client().text("search", query="walrus")
    first.admin("account", "delete", "leaver", "--yes")
    second.await_erasure(SECRET, "heron")
    assert traces(absent.data, SECRET) == ["terms"]
    assert note not in absent.start().client().text("search", query="walrus")
    absent.await_erasure(SECRET, "heron")


def test_change_numbers_and_quotas_hold_when_both_are_written_at_once(replicas):
    clients = [hub.client() for hub in replicas]

    def push(number):
        """Each note and session is sent twice, once to each replica."""
        call = wire.PushCall(CALLER, [Note(f"n-{number // 2:012}", "text", 1)], [piece(LINE, f"s{number // 2}")])
        return acks(sync(clients[number % 2], "push", call))[0].refusal

    replicas[0].set("--max-bytes", str(20 * len(LINE)))
    assert set(in_parallel(push, range(60))) == {"", "quota"}
    changes = msgspec.msgpack.decode(
        sync(clients[0], "changes", wire.ChangesCall(CALLER, 0)).content, type=wire.Changes
    )
    assert (len(changes.entries), len(changes.branches), replicas[0].used_bytes()) == (30, 20, 20 * len(LINE))

    key = replicas[0].add_key("shop", "--service")
    replicas[0].admin("account", "set", "shop", "--max-bytes", "10000")
    apps = [replicas[number % 2].client(key, f"user{number}") for number in range(24)]
    assert set(in_parallel(lambda app: app.route("add", items=[{"text": "x" * 900}]).status_code, apps)) == {200, 402}
    assert replicas[0].used_bytes() - 20 * len(LINE) <= 10_000


def test_each_item_is_put_to_the_model_once(start_replicas, postgres_server, cleanup):
    model = cleanup.enter_context(FactModel(is_up=True, delay_s=0.05))
    hubs = start_replicas(postgres_server.new_database(), **model.settings)
    key = hubs[0].add_key("shop", "--service")
    in_parallel(lambda n: hubs[n % 2].client(key, "ann").add(*({"text": f"Dog {n}.{m}"} for m in range(5))), range(4))
    assert len(model.asked) == 20


def test_sign_in_works_with_every_step_on_another_replica(replicas, cleanup):
    balancer = cleanup.enter_context(Balancer(replicas))
    for hub in replicas:
        hub.kill()
        hub.start("--public-url", balancer.url)
    front = cleanup.enter_context(Hub(replicas[0].machine.home, replicas[0].database_url))
    front.url = balancer.url
    app = App(cleanup.enter_context(Person(front, "ann")).join())
    code = app.consent()["code"]
    assert sorted(in_parallel(lambda _: app.redeem(code).status_code, range(4))) == [200, 400, 400, 400]
    tokens = app.refresh(app.connect()).raise_for_status().json()
    assert [app.caller(tokens).rpc("ping").status_code for _ in replicas] == [200, 200]
    app.person.post("/revoke", data=app.identity | {"token": tokens["refresh_token"]}).raise_for_status()
    assert [app.caller(tokens).rpc("ping").status_code for _ in replicas] == [401, 401]


def test_replicas_outlast_a_crash_of_the_database(start_replicas, cleanup):
    server = cleanup.enter_context(Postgres())
    first, second = (hub.client() for hub in start_replicas(server.new_database()))
    note = remember(first, "The walrus stays.")
    server.crash()
    refusal = first.call("search", query="walrus")
    assert (refusal.status_code, refusal.headers["Retry-After"]) == (503, "1")
    assert (second.get("/healthz").status_code, second.get("/readyz").json()["database"]) == (200, False)
    server.start()
    eventually(lambda: all(client.get("/readyz").status_code == 200 for client in (first, second)))
    assert note in second.text("search", query="walrus")
    with ThreadPoolExecutor() as threads:
        latest = msgspec.msgpack.decode(sync(second, "wait", wire.ChangesCall(CALLER, 0)).content)
        held = threads.submit(sync, second, "wait", wire.ChangesCall(CALLER, latest))
        remember(first, "News.")
        assert msgspec.msgpack.decode(held.result(20).content) > latest
