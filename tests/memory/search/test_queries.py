"""One query handles whatever a person or a model types."""

import json
import re
from datetime import date, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mmwd.memory.browse.dates import split_period
from tests.rig.machine import Machine
from tests.rig.transcripts import Claude, Codex, noise

HASH = "9f2c41d7b8e6a5034c1d2e3f4a5b6c7d8e9f0a1b"
SAID = {
    "prose": "We migrated the billing tables after the outage.",
    "irregular": "Yesterday she bought a second licence.",
    "phrase": "the quick brown fox",
    "scrambled": "brown quick the fox quick",
    "path": "Edit src/cart/total.py please",
    "other_path": "The total in src is wrong; cart needs a py file. Total cart src.",
    "hash": f"Fixed in {HASH}.",
    "short_hash": "Reverted 77ab3e1 again",
    "snake": "call parse_invoice_header first",
    "camel": "the getUserAccountBalance method and HTTPRequestThrottler",
    "brand": "We host it on GitHub",
    "russian": "Почему падает миграция базы данных? Ёмкость высокопроизводительного кластера",
    "chinese": "数据库迁移为什么失败了error",
    "japanese": "認証トークンの有効期限が切れました",
    "accent": "the café naïveté",
}


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    with Machine(tmp_path_factory.mktemp("corpus")) as machine:
        machine.ids = {Claude(machine).user(text).id: name for name, text in SAID.items()}
        log = f"{noise(60_000)}\nFATAL: deadlock detected while locking tuple in relation orders\n{noise(60_000)}"
        machine.ids[Claude(machine).tool("make check", log).id] = "log"
        machine.ids[Claude(machine).tool("kubectl rollout restart", "обновления установлены").id] = "command"
        for name, days in (("old_deploy", 90), ("recent_deploy", 1), ("older_deploy", 200)):
            machine.ids[Codex(machine, machine.project("infra"), days_ago=days).user("deploy the gateway").id] = name
        machine.sync()
        machine.client = machine.shim(MMW_SCOPE="all").initialize()
        yield machine


def found(corpus, query, **filters):
    return [
        corpus.ids[each] for each in re.findall(r" session (\S+)", corpus.client.call("search", query=query, **filters))
    ]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("when did we do the migration of the billing table?", "prose"),
        ("what did she buy?", "irregular"),
        ("deadlock detected while locking tuple", "log"),
        ("src/cart/total.py", "path"),
        ("cart/total.py", "path"),
        (HASH.upper(), "hash"),
        (HASH[:7], "hash"),
        ("77ab3e1" + "0c" * 16 + "f", "short_hash"),
        ("invoice_header", "snake"),
        ("parseInvoiceHeader", "snake"),
        ("AccountBalance", "camel"),
        ("user_account", "camel"),
        ("getuseraccountbalance", "camel"),
        ("throttler", "camel"),
        ("github", "brand"),
        ("dead lock", "log"),
        ("brownfox", "phrase"),
        ("миграции", "russian"),
        ("емкости", "russian"),
        ("высокопроизводительный", "russian"),
        ("обновлений", "command"),
        ("迁移", "chinese"),
        ("数据库失败", "chinese"),
        ("error", "chinese"),
        ("トークン", "japanese"),
        ("有効期限", "japanese"),
        ("cafe", "accent"),
        ("deadlcok", "log"),
        ("biling", "prose"),
        ("outtage", "prose"),
        ("restarting", "command"),
        ("gateway deploy yesterday", "recent_deploy"),
        ("gateway deploy 3 months ago", "old_deploy"),
        ("what did we work on yesterday?", "recent_deploy"),
    ],
)
def test_the_right_session_comes_first(corpus, query, expected):
    assert found(corpus, query)[:1] == [expected]


def test_a_quoted_phrase_must_stand_as_written(corpus):
    assert found(corpus, '"quick brown" fox') == found(corpus, "“the quick brown”") == ["phrase"]
    assert found(corpus, '"fox brown"') == []


@pytest.mark.parametrize(
    "query", ["", "   ", "?!*(", '"', "xqzvw plmokn", "what is the flibbertigibbet of zzyzx?", "库数"]
)
def test_nonsense_gets_no_hits(corpus, query):
    assert found(corpus, query) == []


@given(
    st.text(max_size=60)
    | st.lists(st.sampled_from([*"\"'():-*\\\0 ", "AND", "May 31", "9999 years ago", "2026-13-45"])).map("".join)
)
@settings(max_examples=150)
def test_any_text_is_a_valid_query(corpus, query):
    assert corpus.client.call("search", query=query).startswith(("No hits", "[mmwd-recall"))


def test_filters(corpus):
    assert found(corpus, "deploy billing", client="Claude Code") == ["prose"]
    assert len(found(corpus, "deploy billing", project="INFRA")) == 3
    assert found(corpus, "deploy", since="100d", until="30d") == ["old_deploy"]
    assert found(corpus, "deadlock billing", role="tool") == ["log"]
    assert found(corpus, "billing", device="no such machine") == []
    assert found(corpus, "billing", device=corpus.status()["device"]) == ["prose"]


def test_a_filter_takes_no_open_ended_date(corpus):
    assert "not a date" in corpus.ctl("search", "deploy", "--since", "before March", code=2).stderr


def test_a_hit_is_centred_on_its_match_and_read_opens_the_rest(corpus):
    [hit] = corpus.hits("deadlock tuple")
    assert len(hit["text"]) < 250
    assert 60 < hit["text"].index("deadlock") < 140
    assert hit.keys() >= {"id", "session", "record", "client", "device", "project", "role", "when", "text"}
    page = corpus.client.call("read", id=hit["id"])
    assert ("make check" in page, "offset=6000" in page, len(page) < 30_000) == (True, True, True)
    assert "deadlock" in corpus.client.call("read", id=hit["id"], offset=58_000)


def test_the_tool_list_is_cheap(corpus):
    tools = corpus.client.tools()
    assert len(json.dumps(list(tools.values()), separators=(",", ":"))) / 3.2 < 1500
    assert [name for name, tool in tools.items() if tool["annotations"]["readOnlyHint"]] == [
        "search",
        "read",
        "recent",
        "outline",
        "blame",
        "mmw_sync_status",
    ]


@pytest.mark.parametrize(
    ("text", "first", "after"),
    [
        ("last week", "2026-05-11", "2026-05-18"),
        ("в прошлом месяце", "2026-04-01", "2026-05-10"),
        ("on Friday", "2026-05-15", "2026-05-16"),
        ("past 3 days", "2026-05-17", "2026-05-21"),
        ("in December", "2025-12-01", "2026-01-01"),
        ("on 3rd of March, 2024", "2024-03-03", "2024-03-04"),
        ("July 2025", "2025-07-01", "2025-08-01"),
        ("five days ago", "2026-05-15", "2026-05-16"),
        ("две недели назад", "2026-05-03", "2026-05-10"),
        ("неделю назад", "2026-05-10", "2026-05-17"),
        ("a couple days ago", "2026-05-16", "2026-05-21"),
        ("the day before yesterday", "2026-05-18", "2026-05-19"),
        ("в прошлую пятницу", "2026-05-15", "2026-05-16"),
        ("last weekend", "2026-05-16", "2026-05-18"),
        ("since Monday", "2026-05-18", "2026-05-21"),
        ("since March", "2026-03-01", "2026-05-21"),
        ("after March 2026", "2026-04-01", "2026-05-21"),
        ("before March 2026", "1970-01-02", "2026-03-01"),
        ("the day before 3 March", "2026-03-03", "2026-03-04"),
    ],
)
def test_date_words_name_their_days(text, first, after):
    period, _ = split_period(f"bug {text}", today=date(2026, 5, 20))
    assert [datetime.fromtimestamp(each / 1000).date().isoformat() for each in period] == [first, after]


def test_words_that_only_look_like_dates_are_left_alone():
    texts = ("it may fail", "logs/2026-05-23/x", "last commit", "port 2024", "many weeks ago", "today()")
    assert [text for text in texts if split_period(text)[0]] == []
