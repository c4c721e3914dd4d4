"""The pages as another server would mount them, and their texts."""

import re

import anyio
import httpx
import pytest
from starlette.responses import RedirectResponse
from starlette.routing import Mount, Router

from mmwd.daemon.storage import open_store
from mmwd.memory.memory import Memory
from mmwd.memory.store.notes import Provenance
from mmwd.memory.store.projects.scope import Within
from mmwd.paths import StateFolder
from mmwd.texts import default_language
from mmwd.web import markup
from mmwd.web.routes import memory_routes
from mmwd.web.site import Site
from mmwd.web.visitor import SyncFacts, Visitor
from tests.web.demo import write_demo


def test_a_host_adds_pages_and_decides_what_a_visitor_may_do(machine, tmp_path):
    session, _ = write_demo(machine)
    machine.ctl("remember", "The webhook secret rotates monthly")
    machine.sync()
    message = machine.hits("customers")[0]["id"]
    machine.ctl("stop")
    state = StateFolder(machine.state)
    memory = Memory(open_store(state), state.index)
    (tmp_path / "templates").mkdir()
    (tmp_path / "templates/keys.html").write_text('{% extends "base.html" %}{% block main %}{{ key }}{% endblock %}')

    async def identify(request):
        if "user" not in request.headers:
            return RedirectResponse("/sign-in")
        return Visitor(
            csrf="token",
            prefix="/my",
            navigation=[("/keys", "Keys")],
            memory=memory,
            scope=Within(),
            may_write=False,
            author=Provenance(),
            announce_write=pytest.fail,
            sync_facts=lambda: SyncFacts(state="ok", devices={}),
        )

    site = Site(tmp_path)
    own = site.route("/keys", lambda visit: visit.render("keys.html", key="<k>"), identify)
    transport = httpx.ASGITransport(Router([Mount("/my", routes=[*memory_routes(site, identify), own])]))

    async def look():
        async with httpx.AsyncClient(transport=transport, base_url="http://hub/my") as http:
            assert (await http.get("/")).headers["location"] == "/sign-in"
            http.headers["user"] = "dev"
            html = (await http.get("/keys")).text
            assert '<a href="/my/keys">Keys</a>' in html
            assert "&lt;k&gt;" in html
            assert "rotates monthly" in (await http.get("/?q=webhook")).text
            for path in ("/", "/?q=webhook", "/sessions", "/activity", "/secrets", "/sync"):
                assert not re.search("acme|/read/|github_token", (await http.get(path)).raise_for_status().text)
            for path in (f"/read/{session.id}", f"/read/{message}", f"/text/{message}", f"/call?ids={message}"):
                assert (await http.get(path)).status_code == 404
            assert "Hide" not in (await http.get("/notes")).text
            assert (await http.post("/notes", data={"csrf": "token", "content": "x"})).status_code == 403

    anyio.run(look)


@pytest.mark.parametrize(
    ("wanted", "endpoint", "language"),
    [
        ("", "", "en"),
        ("", "https://hub.example.RU:8443/mcp", "ru"),
        ("", "https://example.com/a.ru", "en"),
        ("en", "https://hub.example.ru", "en"),
        ("ru_RU.UTF-8", "", "ru"),
    ],
)
def test_the_default_language(wanted, endpoint, language):
    assert default_language(wanted, endpoint) == language


@pytest.mark.parametrize("text", ["*" * 12, f"user={'*' * 12}x and x{'*' * 12}", f'**key** "{"*" * 12}"'])
def test_a_mask_is_not_taken_for_markdown(text):
    assert markup.markdown(text).count("*" * 12) == text.count("*" * 12)
    assert "*" * 13 not in markup.markdown(text)


@pytest.mark.parametrize(
    "start",
    [
        "> " * 30,
        "- " * 30,
        f"{'|a' * 1000}\n{'|-' * 1000}\n" + "a\n" * 1000,
        f"[a]: http://{'b' * 9000}\n\n{'[a] ' * 999}",
    ],
    ids=["quotes", "lists", "table", "references"],
)
def test_extreme_markdown_neither_swells_nor_loses_text(start):
    html = markup.markdown(f"{start}last")
    assert "last" in html
    assert len(html) < 2 * len(start) + 100
