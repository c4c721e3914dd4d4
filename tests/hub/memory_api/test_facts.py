"""Dated facts: the built-in reader, and a model behind an endpoint."""

from datetime import date

import pytest

from mmwd import clock
from mmwd.hub.memory_api.facts.claims import read_passage
from mmwd.hub.memory_api.facts.mentions import mentions
from mmwd.memory.store.items import NewItem, prepare
from mmwd.memory.store.passages import passages_of
from tests.rig.fact_model import FactModel
from tests.rig.machine import eventually

pytestmark = pytest.mark.both_databases

FRIDAY = date(2023, 7, 14)


@pytest.mark.parametrize(
    ("sentence", "meant"),
    [
        ("We met yesterday.", "13 July 2023"),
        ("It broke two days ago.", "12 July 2023"),
        ("I ran last Friday.", "7 July 2023"),
        ("I left last May.", "May 2023"),
        ("I left last July.", "July 2022"),
        ("We will ship in March.", "March 2024"),
        ("We shipped in March.", "March 2023"),
        ("I fly on Monday.", "17 July 2023"),
        ("I painted on Monday.", "10 July 2023"),
        ("We camped last weekend.", "8 July 2023 to 9 July 2023"),
        ("It rained last week.", "3 July 2023 to 9 July 2023"),
        ("I was there last summer.", "1 June 2022 to 31 August 2022"),
        ("I've had it for three years.", "2020"),
        ("Born on the 5th of May, 1961.", "5 May 1961"),
        ("The deadline is 2024-02-29.", "29 February 2024"),
        ("Вчера мы переехали.", "13 July 2023"),
        ("Я уехал две недели назад.", "26 June 2023 to 2 July 2023"),
        ("Мы встретились в мае.", "May 2023"),
        ("Step 2 may fail in 2048.5 ms on /srv/2023-01-01/today.", ""),
        ("I stayed for two years, until 31 February.", ""),
    ],
)
def test_a_date_is_resolved_against_the_day_it_was_said(sentence, meant):
    assert "; ".join(str(each.span) for each in mentions(sentence, FRIDAY)) == meant


def claims_in(text, at="2023-07-14T12:00Z", zone=0):
    note = prepare(NewItem(id="a", text=text, kind="message", at=clock.from_iso(at), zone=zone, author="Ann"))
    return [finding.claim for passage in passages_of(note) for finding in read_passage(passage)]


def test_plain_statements_become_assertions():
    text = "Bob works at Acme now. I no longer use vim. My favourite colour is teal, I think. Do I live in Rome?"
    assert [(each.subject, each.attribute, each.value, each.negated) for each in claims_in(text)] == [
        ("Bob", "employer", "Acme", False),
        ("Ann", "tool", "vim", True),
        ("Ann", "favourite colour", "teal", False),
    ]


def test_yesterday_is_counted_in_the_items_own_time_zone():
    assert claims_in("It broke yesterday.", "2023-07-14T23:30-08:00", -480)[0].since == "2023-07-13"


def test_a_model_reads_items_and_its_work_survives_an_outage_and_a_restart(stopped_hub, cleanup):
    hub, model = stopped_hub, cleanup.enter_context(FactModel())
    hub.machine.env |= model.settings | {"http_proxy": "http://127.0.0.1:1"}
    (hub.machine.home / ".netrc").write_text("default login ann password sesame")
    key = hub.add_key("shop", "--service")
    app = hub.start("--user-rate", "0").client(key, "ann")
    app.ask("add", items=[{"id": "a", "text": "Rex came home with us.", "at": "2023-05-08"}])
    eventually(lambda: "item_unread" in hub.log())
    assert (app.ask("status", ids=["a"])["phases"], app.ask("search", query="Rex")["found"]) == ({"a": "landed"}, 1)
    hub.kill()
    model.is_up = True
    app = hub.start("--user-rate", "0").client(key, "ann")
    [fact] = eventually(lambda: app.ask("search", query="dog")["facts"])
    assert fact["text"] == "2023-05-07: Ann got a dog."
    assert (*model.asked[0][:2], model.asked[0][2]["model"]) == ("/v1/chat/completions", "Bearer k", "small")
    assert "Monday 2023-05-08" in model.asked[0][2]["messages"][1]["content"]
    assert "Rex" not in hub.log()
