"""Queries, date words and other programs' settings, which are typed by people."""

import contextlib
import json
import tomllib
from datetime import date

import msgspec
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mmwd import clock
from mmwd.errors import MmwdError, UsageError
from mmwd.hub.memory_api.facts.claims import read_passage
from mmwd.install import jsonc
from mmwd.install.document import Document
from mmwd.memory.browse.dates import parse_bound, split_period
from mmwd.memory.store.entries import Claim, Item, Note
from mmwd.memory.store.passages import passages_of
from tests.fuzz.mutation import PIECES, TEXTS, as_json, examples, fuzz, garbled, mutated, odd_text
from tests.rig.transcripts import Claude

DATE_WORDS = (
    "last past this in on of ago в назад последние a few couple 0 00 31 999 ٣ 2nd 1900 2099 2026-02-30 2026-05-23 7d "
    "9999w days weeks years год месяцев may ſeptember aprİl Февраля monday today T23:59:60+24:00"
).split()
SYNTAX = ["AND", "OR", "NOT", "a:b", "(", ")", "[1", "TO", '"', '"walrus', "-x", "a/b.py:3", "camelCase", "a" * 70]
PHRASES = st.lists(st.sampled_from([*DATE_WORDS, *SYNTAX, *TEXTS]), max_size=6).map(" ".join)
ENTRY = {"command": "/bin/mmw-agent", "env": {"A": "b"}}
SETTINGS = {"theme": "dark", "servers": {"other": {"command": "x", "args": ["a"]}, "mmwd": {"command": "old"}}}
TOML = [
    *("[servers]", "[servers.mmwd]", '[ "servers" . mmwd.env ]', "[servers.other]", "[[servers]]", "[[servers.mmwd]]"),
    *("[[list]]", "[a.b]", "[a]", "servers = 1", "servers = {}", 'servers = { mmwd = { command = "old" } }'),
    *('servers.mmwd.command = "old"', "servers.other.n = 1", "mmwd = 3", "mmwd.env.A = 1", "other.n = 1", "n = nan"),
    *('command = "old"', "# note", "", 's = """\n[servers.mmwd]\n"""', "m = [\n[1],\n]", "when = 1979-05-27T07:32:00Z"),
    "deep = " + "[" * 150 + "]" * 150,
]


@given(PHRASES, st.dates(date(1970, 1, 1), date(2200, 1, 1)))
@settings(max_examples=examples(100), suppress_health_check=list(HealthCheck))
def test_date_words_give_a_period_or_a_clear_refusal(text, today):
    period, rest = split_period(text, today)
    assert period.start < period.end if period else rest == text
    with contextlib.suppress(UsageError):
        assert abs(parse_bound(text, "--since").start) < 2**63


def test_any_sentence_gives_facts_that_can_be_stored():
    words = [*DATE_WORDS, *PIECES, *"I Ann's my car is moved to live in next weekend winter friday for been".split()]

    def check(chance):
        item = Item("key", "id", 1, "message", "thread", chance.choice([-1439, 0, 1439]))
        when = chance.choice([0, 1_709_164_800_000, clock.LATEST - 1])
        note = Note("ev_1", " ".join(chance.choices(words, k=30)).replace("\ud800", ""), when, item=item)
        for finding in (each for passage in passages_of(note) for each in read_passage(passage)):
            assert msgspec.msgpack.decode(msgspec.msgpack.encode(finding.claim), type=Claim) == finding.claim

    fuzz(check, 30)


def test_queries(strict_machine):
    Claude(strict_machine).user("the walrus of camelCase in a/b.py")
    strict_machine.sync()
    shim = strict_machine.shim()

    def check(chance):
        words = chance.choices([*DATE_WORDS, *SYNTAX, *PIECES], k=chance.randint(1, 8))
        query = chance.choice([" ", " ", ""]).join(words)
        query = odd_text(query, chance) if chance.random() < 0.3 else query
        reply = shim.request("tools/call", name="search", arguments={"query": query})
        assert "result" in reply, f"{reply} for {query[:200]!r}"

    fuzz(check, 100)


def others_in(data):
    servers = data.get("servers")
    kept = {name: each for name, each in servers.items() if name != "mmwd"} if isinstance(servers, dict) else {}
    return json.dumps([data | {"servers": kept}], sort_keys=True, default=str)


@pytest.mark.parametrize("name", ["config.toml", "settings.json"])
def test_a_settings_file_is_changed_as_asked_or_refused(tmp_path, name):
    path, load = tmp_path / name, tomllib.loads if name.endswith("toml") else jsonc.load

    def check(chance):
        if name.endswith("toml"):
            data = "\n".join(chance.sample(TOML, chance.randint(1, 6))).encode()
        else:
            data = as_json(mutated(SETTINGS, chance, keys=("servers", "mmwd")))
            for mark in chance.sample([b",", b"{", b":", b"}"], 2):
                data = data.replace(mark, mark + chance.choice([b" /* } */", b" // ,\n", b"\r\n", b"\r", b" "]), 2)
        path.write_bytes(garbled(data, chance) if chance.random() < 0.2 else data)
        wanted = chance.choice([ENTRY, None])
        try:
            document = Document(path)
            before = load(path.read_bytes().decode("utf-8-sig"))
            document.put(("servers", "mmwd"), wanted) if wanted else document.remove("servers", "mmwd")
        except MmwdError:
            return
        document.save()
        after = load(path.read_bytes().decode("utf-8-sig"))
        if document.is_changed or wanted:
            assert (after.get("servers", {}).get("mmwd"), others_in(after)) == (wanted, others_in(before)), data

    fuzz(check, 300)
