"""Ann shares a project, and Bob meets her work through the shim, the command, the page and the hub's /mcp."""

import re
import shutil
import threading
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.rig.hub import Hub
from tests.rig.machine import Machine, eventually, traces
from tests.rig.page import Ui
from tests.rig.proxy import FaultProxy
from tests.rig.transcripts import Claude, Codex

REMOTE = "git@github.com:acme/shop.git"
FIX = "The checkout deadlock came from two locks taken in opposite order, so take the basket lock first."


def share(machine, *arguments, typed="yes\n", code=0):
    ended, shown = machine.in_terminal("mmwctl", "share", *arguments, typed=typed)
    assert ended == code, shown
    return shown


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    root = tmp_path_factory.mktemp("office")
    with ExitStack() as stack:
        hub = stack.enter_context(Hub(root / "hub")).start()
        proxy = stack.enter_context(FaultProxy(hub.port))
        ann, bob = (stack.enter_context(Machine(root / name)) for name in ("ann", "bob"))
        keys = {name: hub.add_key(name) for name in ("ann", "bob")}
        for name in keys:
            hub.admin("account", "set", name, "--org", "acme")
        hers, his = ann.project("shop", REMOTE), bob.project("webshop", "https://github.com/acme/shop")
        fixed = Claude(ann, hers).user("Why does the checkout deadlock?")
        fixed.edit("src/basket.py", "lock(order)", "lock(basket)").assistant(FIX)
        held = Claude(ann, hers).user("Draft my resignation, mentioning the deadlock.")
        Codex(ann, ann.project("diary", "")).user("The deadlock in my marriage.")
        Claude(bob, his).user("Rename the checkout button.").assistant("Renamed the checkout button.")
        note = ann.json("remember", "--fact-key", "db", "We use PostgreSQL 16.", cwd=hers)["id"]
        ann.join(hub, key=keys["ann"])
        bob.join(hub, key=keys["bob"], url=proxy.url)
        shown = share(ann, "shop", "--sessions", "--hold", held.id[:8])
        shim = bob.shim(his).initialize()
        eventually(lambda: "basket lock" in shim.call("search", query="checkout deadlock"))
        yield SimpleNamespace(**locals())
    assert not "".join(path.read_text() for path in root.glob("*.loop-waited"))[:3000]


def test_a_guess_at_a_typo_does_not_tell_which_words_are_private(office):
    assert "basket" in office.ann.ctl("search", "baskte").stdout
    assert "basket" not in office.shim.call("search", query="baskte")


def test_a_share_shows_what_it_covers_and_wants_a_person(office):
    for words in (
        "github.com/acme/shop",
        "Notes: 1,",
        "Sessions: 1,",
        "Why does the checkout",
        "Held back: 1",
        "(bob)",
    ):
        assert words in office.shown
    assert "interactive terminal" in office.ann.ctl("share", "diary", stdin=b"yes\n", code=1).stderr
    share(office.ann, "diary", typed="y\n", code=1)
    assert [each["project"] for each in office.ann.json("share")["shares"]] == ["github.com/acme/shop"]


def test_the_tools_give_a_colleagues_work_as_that_persons_words(office):
    for call in (office.shim.call, office.hub.client(office.keys["bob"]).text):
        found = call("search", query="why does the checkout deadlock")
        assert found.index("basket lock") < f"{found}Renamed".index("Renamed")
        assert "resignation" not in found
        assert "marriage" not in found
        answers = [
            (found, "basket lock"),
            (call("read", id=re.search(r"ann:m[\d.]+", found)[0]), "basket lock"),
            (call("read", id=office.fixed.id[:8]), "colleague 20"),
            (call("read", id=f"ann:{office.note}"), "PostgreSQL 16"),
            (call("outline", id=office.fixed.id), "src/basket.py"),
            (call("blame", path="src/basket.py"), "Why does the checkout"),
            (call("recent"), "basket lock"),
        ]
        for text, words in answers:
            assert words in text
            assert "by colleague ann" in text
            assert not re.search(r"(?<!ann:)\bm\d+\.\d+ ", text) or "Rename" in text
    assert "only its author" in office.shim.call("forget", memory_id=f"ann:{office.note}", is_error=True)
    assert traces(office.bob.state, "opposite") == []


def test_the_commands_give_it_too(office):
    bob, his = office.bob, office.his
    hit = bob.json("search", "checkout deadlock basket", cwd=his)["hits"][0]
    assert (hit["author"], hit["session"], hit["project"]) == ("ann", office.fixed.id, "github.com/acme/shop")
    (his / "src").mkdir()
    (his / "src/basket.py").write_text("lock(basket)\n")
    for command in (
        ("search", "deadlock"),
        ("sessions", "--project", "shop"),
        ("sessions", "--session", hit["session"][:8]),
        ("show", hit["id"]),
        ("outline", hit["session"]),
        ("blame", "src/basket.py:1"),
    ):
        text = bob.ctl(*command, cwd=his).stdout
        assert "by ann, a colleague" in text
    assert bob.hits("deadlock", "--project", "shop")[0]["author"] == "ann"
    assert "--project names one" in bob.ctl("search", "deadlock").stderr
    listed = bob.json("sessions", "--project", "shop", "--file", "src/basket.py")["sessions"]
    assert [each["session"] for each in listed if each["author"]] == [office.fixed.id]
    brief = bob.ctl("brief", cwd=his).stdout
    assert "PostgreSQL 16" in brief
    assert "basket lock" in brief


def test_the_page_gives_it_too(office):
    with Ui(office.bob) as ui:
        found = ui.http.get("/", params={"q": "deadlock", "project": "github.com/acme/shop"}).text
        page = ui.http.get(f"/read/{re.search(r'ann:m[0-9.]+', found)[0]}").text
        assert "by ann, a colleague" in found
        assert "basket lock" in page
        assert f"/read/{office.fixed.id}" in ui.http.get("/sessions", params={"project": "github.com/acme/shop"}).text
        assert f"mmwctl resume {office.fixed.id}" in page
        call = re.search(r'data-source="[^"]*(/call[^"]+)"', page)[1]
        assert "lock(order)" in re.sub("<[^>]+>", "", ui.http.get(call).text)
        assert "PostgreSQL 16" in ui.http.get("/notes", params={"id": f"ann:{office.note}"}).text


def test_resuming_a_colleagues_session_makes_a_copy_that_names_its_origin(office):
    bob = office.bob
    copy = bob.json("restore", office.fixed.id[:8], cwd=office.his)
    assert (copy["copy_of"], copy["session"] != office.fixed.id) == (office.fixed.id, True)
    written = Path(copy["files"][0]).read_text()
    assert all(words in written for words in ("basket lock", "ann", office.fixed.id))
    bob.ctl("restore", office.held.id, cwd=office.his, code=1)
    bob.ctl("forget", copy["session"], "--yes")
    assert office.fixed.id in office.ann.sessions()


def test_a_query_leaves_only_in_a_shared_project(office):
    asked = []
    office.proxy.choose = asked.append
    elsewhere = office.bob.project("taxes", "")
    for variables in ({}, {"MMW_SCOPE": "all"}):
        assert "basket" not in office.bob.shim(elsewhere, **variables).initialize().call("search", query="deadlock")
    scoped = office.bob.shim(elsewhere).initialize()
    assert "basket" not in scoped.call("search", query="deadlock", project="shop")
    scoped.call("read", id=office.fixed.id, is_error=True)
    assert office.bob.json("search", "deadlock", cwd=elsewhere)["hits"] == []
    assert "ask" not in asked


def test_a_slow_hub_leaves_the_local_answer_and_a_word_on_what_is_missing(office):
    may_go_on = threading.Event()
    office.proxy.choose = lambda call: call == "ask" and may_go_on.wait(60) and None
    answer = office.shim.call("search", query="checkout")
    assert "missing" in office.bob.json("search", "checkout", cwd=office.his)
    may_go_on.set()
    assert "Renamed the checkout button" in answer
    assert "Colleagues' work is missing" in answer
    eventually(lambda: "basket lock" in office.shim.call("search", query="checkout deadlock"))


def test_notes_that_disagree_are_a_conflict_that_both_see(office):
    saved = office.shim.call("remember", content="We use MySQL 8.", fact_key="db")
    assert "PostgreSQL 16" in saved
    share(office.bob, "webshop")
    for machine, other in ((office.ann, "bob:"), (office.bob, "ann:")):
        [note] = eventually(lambda: machine.json("notes", "--conflicts")["notes"])  # noqa: B023
        assert note["conflict"][0].startswith(other)
    found = office.shim.call("search", query="we use", role="note")
    assert found.count("conflict with") == 2


def test_a_new_line_is_found_and_a_forgotten_one_is_not(office):
    later = Codex(office.ann, office.hers).user("Pin libfoo to cure the quokka crash.")
    eventually(lambda: "quokka" in office.shim.call("search", query="quokka"))
    office.ann.ctl("forget", later.id, "--yes")
    assert "quokka" not in office.shim.call("search", query="quokka")


def test_the_owner_sees_who_read_what_and_undoes_it_at_once(office):
    office.shim.call("read", id=office.fixed.id)
    trail = office.ann.ctl("audit").stdout
    assert re.search(rf"bob +opened +github.com/acme/shop, {office.fixed.id}", trail)
    assert re.search(r"ann +shared notes and sessions", trail)
    assert "deadlock" not in trail
    office.ann.ctl("share", "shop", "--undo", "--sessions")
    assert "basket lock" not in office.shim.call("search", query="checkout deadlock")
    assert "PostgreSQL" in office.shim.call("search", query="PostgreSQL")
    office.ann.ctl("share", "shop", "--undo")
    assert "PostgreSQL 16" not in office.shim.call("search", query="PostgreSQL")


def test_a_share_does_not_come_back_with_a_copy_of_the_hubs_folder(office):
    hub, ann, aside = office.hub, office.ann, office.root / "aside"
    share(ann, "shop")
    hub.kill()
    shutil.copytree(hub.data, aside)
    hub.start()
    ann.ctl("share", "shop", "--undo")
    ann.sync()
    hub.kill()
    hub.wipe()
    aside.rename(hub.data)
    hub.start()
    ann.sync()
    assert ann.json("share")["shares"] == []
