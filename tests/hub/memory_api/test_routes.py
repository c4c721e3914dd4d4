"""The memory API, as an app uses it."""

import json

import jsonschema
import pytest

from mmwd.hub.memory_api.operations import OPERATIONS
from tests.rig.machine import eventually, traces
from tests.rig.transcripts import github_token

pytestmark = pytest.mark.both_databases


def said(text, at="2023-05-08T10:00:00Z", **more):
    return {"text": text, "at": at, "author": "Ann", "session": "chat", **more}


def texts(hits):
    return [hit["text"].partition(" · ")[2] for hit in hits]


def test_an_item_is_found_at_once_and_its_facts_follow(app):
    missing = app.route("search", query="pottery")
    assert (missing.status_code, missing.json()) == (404, {"detail": "no memory for end user 'ann' yet"})
    added = app.ask("add", items=[said("I joined a pottery class yesterday.", id="a"), said("The kiln is hot.")])
    assert (added["pending"], added["items"][0]["id"]) == (0, "a")
    [hit] = app.ask("search", query="pottery", fast=True)["hits"]
    assert hit["text"] == "**Ann** 2023-05-08 10:00 · I joined a pottery class yesterday."
    eventually(lambda: app.ask("status", ids=["a", "b"])["phases"] == {"a": "read", "b": "unknown"})
    [fact] = app.ask("search", query="When did Ann join the class?")["facts"]
    assert fact["text"] == "2023-05-07: Ann: I joined a pottery class yesterday [7 May 2023]."
    assert fact["source"] == hit["path"] == added["items"][0]["path"]
    assert app.ask("lineage", id="a")["records"] == [fact]
    assert app.ask("lineage", id=fact["id"])["events"] == [added["items"][0]["event_id"]]
    assert fact["text"] in app.ask("read", path=fact["path"])["text"]
    assert json.loads(app.text("memory_search", query="pottery"))["hits"] == [hit]


def test_a_repeat_adds_nothing_and_new_text_is_a_new_version(app):
    def send():
        return app.post("/v1/memory/add", json={"items": [said("Once only.")] * 2}, headers={"Idempotency-Key": "k-0"})

    assert send().json() == send().json()
    assert app.ask("grep", pattern="ONCE")["total"] == 2
    first = app.add(said("My car is red.", id="car", metadata={"n": 1}))
    assert app.ask("search", query="car")["found"] == 1
    assert app.add(said("My car is red.", id="car")) == first
    app.add(said("My car is blue.", id="car"))
    found = app.ask("search", query="car")
    assert (texts(found["hits"]), len(found["facts"]), app.ask("grep", pattern="red")["total"]) == (
        ["My car is blue."],
        1,
        0,
    )
    life = app.ask("versions", id="car")
    assert (life["state"], [each["text"] for each in life["history"]]) == (
        "live",
        ["My car is red.", "My car is blue."],
    )
    assert life["history"][0]["metadata"] == {"n": 1}


def test_history_shows_how_a_fact_changed_and_a_correction_withdraws_it(app):
    app.add(said("I moved to Lisbon last May.", "2024-02-01"), said("I live in Oslo.", "2021-03-04"))
    changes = app.ask("history", subject="person:ann", attribute="residence")["assertions"]
    assert [(each["value"], each["since"]) for each in changes] == [("Oslo", "2021-03-04"), ("Lisbon", "2023-05-01")]
    assert app.ask("search", query="Where does Ann live?")["known"] == ["Ann, residence: Lisbon (since 2023-05-01)"]
    assert app.ask("history", subject="Anna")["subjects"] == ["Ann"]
    wrong = changes[1]["record"]
    note = app.ask("correct", record_id=wrong, replacement="I moved to Porto last May.")["replacement"]
    assert app.route("correct", record_id=wrong).status_code == 404
    eventually(lambda: app.ask("status", ids=[note])["phases"] == {note: "read"})
    assert [each["value"] for each in app.ask("history", subject="Ann")["assertions"]] == ["Oslo", "Porto"]
    assert app.ask("grep", pattern="Lisbon")["total"] == 1


def test_threads_can_be_walked_listed_and_narrowed(app):
    long = "".join(f"Walrus clause {number} of the lease. " for number in range(100))
    turns = [said(f"walrus turn {day}", f"2023-05-0{day}") for day in (3, 1, 2, 5, 4)]
    added = app.add(*turns, {"text": long, "kind": "document", "title": "Lease", "about": ["repo:shop"]})
    middle = app.ask("grep", pattern="turn 3")["matches"][0]["id"]
    assert texts(app.ask("around", passage_id=middle, width=1)["passages"]) == [f"walrus turn {n}" for n in (2, 3, 4)]
    assert texts(app.ask("latest", k=2, place="chat", before="2023-05-05")["passages"]) == [
        "walrus turn 4",
        "walrus turn 3",
    ]
    window = app.ask("search", query="walrus", after="2023-05-02", before="2023-05-04")
    assert sorted(texts(window["hits"])) == ["walrus turn 2", "walrus turn 3"]
    assert app.ask("search", query="walrus", scope="passages/memory/mess")["found"] == 5
    folder = f"passages/memory/documents/{added[-1]['thread_id']}/"
    pieces = [app.ask("read", path=folder + name) for name in app.ask("ls", path=folder)["entries"]]
    assert " ".join(texts(pieces)) == long.strip()
    assert (
        app.ask("search", query="walrus", scope=folder)["found"]
        == app.ask("latest", place="shop")["found"]
        == len(pieces)
        > 3
    )
    assert app.ask("grep", pattern=long[700:900])["total"] == 1
    assert app.ask("read", path="passages/nothing")["siblings"] == ["memory/"]
    assert app.ask("overview")["manifest"] == {
        "items": 6,
        "events": 6,
        "passages": 5 + len(pieces),
        "records": 0,
        "threads": 2,
    }


def test_forgotten_and_expired_items_leave_no_trace(indexes_on_disk, app, hub):
    token = github_token()
    app.add(said("I saw a quokka yesterday.", id="a"), said(f"Keep {token}", session="other", metadata={"t": token}))
    app.add(
        said("I saw two, quokka and all, today.", id="a"),
        said("An axolotl today.", id="b", session="x", expires="2999-01-01"),
    )
    assert app.ask("search", query="quokka axolotl")["found"] == 2
    assert "terms" in traces(hub.data, "quokka")
    receipt = app.ask("forget", sessions=["chat"])
    assert (receipt["events"], receipt["tables"]["records"]) == (2, {"before": 3, "after": 1})
    assert app.ask("search", query="quokka")["found"] == app.ask("grep", pattern="quokka")["total"] == 0
    app.ask("add", items=[said("An axolotl today.", id="b", expires="2020-01-01")])
    lives = [app.ask("versions", id=name) for name in "abc"]
    assert [(each["state"], len(each["history"])) for each in lives] == [
        ("forgotten", 1),
        ("expired", 1),
        ("unknown", 0),
    ]
    hub.await_erasure("quokka", "axolotl", token)
    assert app.ask("search", query="keep")["found"] == 1


def test_bad_requests_are_named(app):
    def fault(response):
        assert response.status_code == 422
        return response.json()["detail"][0]["type"], response.json()["detail"][0]["loc"]

    assert fault(app.route("search")) == ("missing", ["body", "query"])
    assert fault(app.route("forget")) == ("missing", ["body"])
    assert fault(app.route("add", items=[said("x", "2023-02-31")])) == ("datetime_parsing", ["body", "items", 0, "at"])
    assert fault(app.route("add", items=[said("x")] * 501))[0] == "too_long"
    assert fault(app.route("add", items=[said("x", metadata={"a": json.loads("[" * 32 + "]" * 32)})]))[0] == "too_deep"
    assert fault(app.post("/v1/memory/add", content=b"[" * 500_000))[0] == "json_invalid"
    assert app.route("add", items=[said("x" * (1 << 20))]).status_code == 413
    error = app.call("memory_around", passage_id="x", width=6).json()["error"]
    assert (error["code"], error["message"]) == (-32602, "memory_around: invalid arguments")
    assert (error["data"][0]["type"], error["data"][0]["loc"]) == ("less_than_equal", ["width"])
    assert app.text("memory_ls") == "no memory for end user 'ann' yet"
    for user, start in [("", "is required"), ("../x", "is not a usable end user id"), ("a" * 65, "is not a usable")]:
        for path in ("/v1/memory/ls", "/v1/mcp"):
            refused = app.post(path, json={}, headers={"X-Twin-Account": user, "X-Request-Id": "mine"})
            assert (refused.status_code, refused.headers["X-Request-Id"]) == (400, "mine")
            assert refused.json()["detail"].startswith(f"X-Twin-Account {start}")
    odd = b'\xef\xbb\xbf{"items": [{"text": "cut \\ud83d \\u0000", "at": "9999-12-29T23:00-05:00", "unknown": 1}]}'
    assert app.post("/v1/memory/add", content=odd).status_code == 200
    assert app.ask("search", query='cut "', before="1970-01-01")["found"] == 0
    assert app.ask("search", query='cut "')["found"] == 1


def test_every_answer_fits_the_openapi_document(app):
    described = app.get("/openapi.json").json()
    item = said("I live in Oslo.", id="a")
    [added] = app.add(item)
    record = app.ask("lineage", id="a")["records"][0]["id"]
    body = {"query": "Oslo", "pattern": "o", "passage_id": added["path"], "subject": "Ann", "id": "a", "ids": ["a"]}
    for operation in sorted(OPERATIONS, key=lambda each: (each.name == "forget", each.name == "correct")):
        sent = body | {"record_id": record, "items": ["a" if operation.name == "forget" else item]}
        route = described["paths"][f"/v1/memory/{operation.name}"]["post"]
        for value, part in [(sent, route["requestBody"]), (app.ask(operation.name, **sent), route["responses"]["200"])]:
            jsonschema.validate(
                value, part["content"]["application/json"]["schema"] | {"components": described["components"]}
            )
    me = app.get("/v1/me").json()
    assert (me["kind"], me["writes"], me["project"]) == ("key", True, "shop")


def test_tools_are_known_side_by_side_until_one_is_dropped_or_switched_from(app):
    said = ("I use emacs.", "I switched to vim.", "I use Docker.", "I use Podman.", "I no longer use Docker.")
    app.add(*({"text": text, "author": "Ann", "at": f"2024-02-0{day}"} for day, text in enumerate(said, 1)))
    known = app.ask("search", query="What does Ann use?")["known"]
    assert known == ["Ann, tool: Podman (since 2024-02-04)", "Ann, tool: vim (since 2024-02-02)"]
