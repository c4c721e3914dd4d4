"""A query as it is typed or pasted finds its message, before shorter and newer ones that have some of its words."""

import re
import unicodedata

import pytest

from tests.rig.machine import Machine
from tests.rig.transcripts import Claude, noise


def decomposed(text):
    """As macOS writes file names."""
    return unicodedata.normalize("NFD", text)


# The query, what it is to find, and a decoy.
CASES = [
    ("poller timeout of 2000", "Raise the poller's timeout to 2000 for now", "poller timeout"),
    ("RSA key of 2048", "2048 bits will do for an RSA key", "RSA key"),
    ("yesterday()", "def yesterday(): return now - 1", ""),
    ("purge logs past 30 days", "we purge logs past 30 days in the cron job", "purge logs"),
    ("connection reset by peer", "nginx: connection reset by peer", "peer reset connection"),
    ("is not a function", "TypeError: x is not a function", "function function"),
    ("why `stale file handle` here?", "mount gave: stale file handle", "handle stale file"),
    ("--no-verify", "commit with --no-verify to skip the hooks", "verify verify"),
    ('File "/srv/gone.py", line 8, in settle ZeroDivisionError', "in settle ZeroDivisionError", ""),
    ('{"fault": "quota spent", "trace": "zq81"}', '{"fault": "quota spent", "trace": "bb27"}', ""),
    ("/Users/ann/shop/cart/total.py:42", "Edit src/cart/total.py and rerun it", "ann: total shop cart py"),
    ("v1.22.3", "bump the library to 1.22.3 for the fix", "3.22"),
    ("4.15.6", "tagged v4.15.6 for the release", "6.15.4"),
    ("utf8", "the utf-8 decoder", ""),
    ("sha 256", "compare sha256 sums", ""),
    ("ymal", "the yaml parser", ""),
    ("auth", "authenticate the caller", ""),
    ('"データベース"', decomposed("データベース.txt"), ""),
    ("войти", decomposed("войти.txt"), ""),
    (decomposed("слойка"), "слойка", ""),
]


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    with Machine(tmp_path_factory.mktemp("typed")) as machine:
        machine.wanted = {query: Claude(machine, days_ago=200).assistant(text).id for query, text, _ in CASES}
        for decoy in filter(None, (decoy for *_, decoy in CASES)):
            Claude(machine, days_ago=150).assistant(decoy)
        machine.client = machine.shim(MMW_SCOPE="all").initialize()
        machine.sync()
        yield machine


@pytest.mark.parametrize("query", [query for query, *_ in CASES])
def test_the_right_session_comes_first(corpus, query):
    assert re.findall(r" session (\S+)", corpus.client.call("search", query=query))[:1] == [corpus.wanted[query]]


@pytest.mark.parametrize("forms", ["список списка", "ошибок ошибка", "настроек настройки", "столбец столбцы"])
def test_russian_forms_that_drop_a_vowel_find_each_other(machine, forms):
    for form in forms.split():
        Claude(machine).assistant(form).tool("ls", form)
    machine.sync()
    assert [len(machine.hits(form)) for form in forms.split()] == [4, 4]


def test_quotes_that_a_person_put_there_still_bind(corpus):
    assert corpus.hits('"peer by reset" nginx') == []


def test_an_error_in_a_long_log_comes_before_talk_in_the_same_words(machine):
    log = Claude(machine).tool("make", f"{noise(60_000)}\ncould not obtain lock on row\n{noise(60_000)}")
    for number in range(100):
        Claude(machine).user(f"row {number}: lock it, then obtain a copy")
    machine.sync()
    first = machine.hits("could not obtain lock on row")[0]
    assert (first["session"], "could not obtain lock on row" in first["text"]) == (log.id, True)


def test_a_hit_is_centred_on_the_copied_words_however_they_are_spaced(machine):
    Claude(machine).tool("make", f"row: obtain lock\n{noise(900)}\nobtain \t lock\n   on row\n{noise(900)}")
    machine.sync()
    assert "obtain lock on row" in machine.hits("obtain lock on row")[0]["text"]


@pytest.mark.parametrize(
    ("query", "written"),
    [
        ("libarry", "library"),
        ("buy", "bought"),
        ("емкость", "ёмкость"),
        ("ошибка", "ошибок"),
        ("データ", decomposed("データ")),
    ],
)
def test_a_hit_is_centred_on_the_form_that_matched(machine, query, written):
    Claude(machine).assistant(f"{'padding ' * 200}{written} {'padding ' * 200}")
    machine.sync()
    [hit] = machine.hits(query)
    assert 60 < hit["text"].find(unicodedata.normalize("NFC", written)) < 160
