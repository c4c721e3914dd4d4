"""`mmwctl ui` over HTTP: who gets in, for how long, and what bad input does."""

import re
import signal
import socket
from urllib.parse import urlsplit

import httpx
import pytest

from tests.rig.machine import Machine, eventually
from tests.rig.page import Ui
from tests.rig.transcripts import Claude
from tests.web.demo import write_demo


@pytest.fixture(scope="module")
def ui(tmp_path_factory):
    with Machine(tmp_path_factory.mktemp("served")) as machine:
        machine.session, _ = write_demo(machine)
        machine.sync()
        with Ui(machine) as served:
            served.machine = machine
            yield served


def is_listening(ui):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", urlsplit(ui.base).port)) == 0


@pytest.mark.parametrize("path", ["/", "/sessions", "/static/page.css", "/?token=wrong", "/?token=ы", "/?token="])
def test_nothing_is_served_without_the_link(ui, path):
    answer = httpx.get(ui.base + path, trust_env=False)
    assert answer.status_code == 403
    assert "mmwctl ui" in answer.text


def test_the_link_is_traded_for_a_cookie_that_scripts_and_other_ports_cannot_get(ui):
    prefix, cookie = urlsplit(ui.base).path, ui.welcome.headers["set-cookie"]
    assert ui.welcome.headers["location"] == f"{prefix}/"
    assert {"HttpOnly", "SameSite=strict", f"Path={prefix}"} <= set(cookie.split("; "))
    assert len(prefix) > 16
    assert ui.link.partition("token=")[2] not in cookie


@pytest.mark.parametrize("headers", [{"host": "other.example"}, {"origin": "http://127.0.0.1:1"}, {"origin": "null"}])
def test_another_host_or_origin_is_refused_even_with_the_link(ui, headers):
    assert ui.http.get(ui.link, headers=headers).status_code == 403
    assert ui.http.post("/notes", data={"csrf": ui.csrf(), "content": "forged"}, headers=headers).status_code == 403


def test_a_form_needs_its_token_and_has_a_limit(ui):
    for token in ("", "wrong"):
        assert ui.http.post("/notes", data={"csrf": token, "content": "forged"}).status_code == 403
    for size, status in ((0, 400), (100_001, 400), (1_400_000, 413)):
        assert ui.http.post("/notes", data={"csrf": ui.csrf(), "content": "x" * size}).status_code == status
    assert ui.machine.json("notes")["notes"] == []


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/", 200),
        ("/static/page.js", 200),
        ("/?q=%22(%00*%5C", 200),
        ("/?q=charge&limit=100000", 200),
        ("/sessions?page=999", 200),
        ("/activity?days=99999&project=none", 200),
        ("/?q=a&since=someday", 400),
        ("/sessions?client=none", 400),
        ("/sessions?page=-1", 400),
        ("/read/nothing", 404),
        ("/read/m9999999999.1", 404),
        ("/read/{session}?branch=2", 404),
        ("/call?ids={session}", 404),
        ("/notes?id=n-0", 404),
        ("/static/..%2Fsite.py", 404),
    ],
)
def test_every_answer_has_its_status_and_the_content_policy(ui, path, status):
    answer = ui.http.get(path.format(session=ui.machine.session.id))
    assert answer.status_code == status
    assert "default-src 'none'" in answer.headers["content-security-policy"]
    assert "unsafe" not in answer.headers["content-security-policy"]


def test_a_page_shows_a_line_written_just_before(ui):
    ui.machine.session.user("And the quokka?")
    assert "<mark>quokka</mark>" in ui.http.get("/?q=quokka").text


def test_a_taken_port_is_named(ui):
    done = ui.machine.ctl("ui", "--no-open", "--port", urlsplit(ui.base).port, code=1)
    assert "Choose another --port" in done.stderr


def test_the_page_is_loaded_and_served_only_while_the_command_runs(machine, serve):
    def has_loaded_it():
        return any("markupsafe" in each.path for each in machine.daemon().memory_maps())

    machine.sync()
    assert not has_loaded_it()
    first, second, third = serve(), serve(), serve()
    assert has_loaded_it()
    assert httpx.get(f"{second.base}/?{urlsplit(first.link).query}", trust_env=False).status_code == 403
    first.process.send_signal(signal.SIGINT)
    second.process.kill()
    assert first.process.wait(30) == 0
    eventually(lambda: not is_listening(first) and not is_listening(second))
    assert third.http.get("/").status_code == 200
    machine.ctl("stop")
    third.process.wait(30)
    assert not is_listening(third)


def test_the_browser_is_handed_a_link_that_works_once(machine, serve):
    opener, opened = machine.home / "opener", machine.home / "opened"
    opener.write_text(f'#!/bin/sh\necho "$1" > {opened}\n')
    opener.chmod(0o700)
    serve("--port", 0, BROWSER=str(opener))
    link = eventually(lambda: opened.exists() and opened.read_text().strip())
    assert [httpx.get(link, trust_env=False).status_code for _ in range(2)] == [303, 403]


def test_the_language_follows_the_variable(serve):
    assert "Недавние сессии" in serve(MMW_LANG=" RU ").http.get("/").text


def test_paging_stays_on_its_branch_and_shows_each_message_once(machine, serve):
    session = Claude(machine)
    shared = [f"shared-{number}" for number in range(90)]
    for text in shared:
        session.user(text)
    trunk, versions = session.bytes(), []
    for name, on_top_of in (("a", None), ("b", None), ("c", 1)):  # c leaves b after 100 of b's own messages.
        kept, data = (shared, trunk) if on_top_of is None else versions[on_top_of]
        kept, own = kept[:190], [f"{name}-{number}" for number in range(170)]
        session.path.write_bytes(b"".join(data.splitlines(keepends=True)[:190]))
        for text in own:
            session.user(text)
        versions.append((kept + own, session.bytes()))
        machine.sync()
    ui = serve()
    for number, (expected, _) in enumerate(reversed(versions), 1):
        for view, way in (("from", "next"), ("end", "prev")):
            path, pages = f"/read/{session.id}?branch={number}&view={view}", []
            while path:
                html = ui.http.get(path).text
                pages.append(re.findall(r'"typed">(\w+-\d+)<', html))
                link = re.search(rf'rel="{way}" href="/\w+([^"#]+)', html)
                path = link and link[1].replace("&amp;", "&")
            assert [text for page in (pages if way == "next" else reversed(pages)) for text in page] == expected


def test_sync_shows_each_device_and_this_ones_backlog(machine, machines, hub, serve):
    desktop = machines("desktop")
    Claude(desktop).user("From the desktop")
    desktop.join(hub)
    session = Claude(machine).user("From the laptop")
    machine.join(hub)
    ui = serve()
    html = ui.http.get("/sync").text
    assert "The last sync cycle completed." in html
    assert re.findall(r'device=\w+">(\w+)<', html) == ["laptop", "desktop"]
    assert html.count("Last seen by the hub") == html.count("1 session,") == 2
    eventually(lambda: ui.http.get("/sync").text.count("To upload</dt><dd>0 bytes") == 2)
    hub.kill()
    session.user("word " * 1000)
    machine.sync(code=None)
    html = ui.http.get("/sync").text
    assert "The hub is unreachable." in html
    assert re.search(r"To upload</dt><dd>5\.\d KB", html)


def test_each_reader_is_told_of_a_record_too_long_to_show(machine, serve):
    whole = Claude(machine).user("short")
    gapped = Claude(machine).user("earlier").user("word " * 7_000_000).user("afterwards")
    page, shim = serve(), machine.shim()
    for session, is_told in ((whole, False), (gapped, True)):
        html = page.http.get(f"/read/{session.id}").text
        shown = machine.ctl("show", session.id).stderr, shim.call("read", id=session.id), html
        assert ["too long to show" in text for text in shown] == [is_told] * 3


def test_the_command_that_a_page_offers_brings_back_the_branch_that_it_shows(machine, serve):
    session = Claude(machine).user("The same start")
    start, forms = session.bytes(), []
    for ending in ("One way", "Another, longer way"):
        session.path.write_bytes(start + session.said("user", ending))
        forms.insert(0, (ending, session.bytes()))
        machine.sync()
    ui = serve()
    for branch, (ending, written) in enumerate(forms, 1):
        page = ui.http.get(f"/read/{session.id}", params={"branch": branch}).text
        session.path.unlink()
        done = machine.run("sh", "-c", re.search(r'<code id="restore">(.*?)</code>', page)[1], cwd=session.cwd)
        assert (ending in page, session.bytes().startswith(written)) == (True, True), done.stderr
        assert f"claude --resume {session.id}" in done.stdout


def test_a_messages_id_is_not_forgotten_for_its_session_and_the_page_says_which_that_is(machine, serve):
    session = Claude(machine).user("a walrus")
    ui, [hit] = serve(), machine.hits("walrus")
    assert session.id in ui.http.post("/forget", data={"csrf": ui.csrf(), "id": hit["id"], "confirmed": "1"}).text
    assert session.id in machine.ctl("forget", "--yes", hit["id"], code=2).stderr
    assert machine.found_in("walrus") == [session.id]
