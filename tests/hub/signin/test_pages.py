"""The hub's pages in a browser. MMWD_TEST_SHOTS names a folder for screenshots."""

import os
from types import SimpleNamespace
from zipfile import ZipFile

import pytest
from playwright.sync_api import expect

from tests.hub.signin.people import PASSWORD, App, Person, invitation
from tests.rig.machine import eventually
from tests.rig.page import chromium, tab
from tests.rig.transcripts import Claude
from tests.web.demo import write_demo

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


def look(page, name):
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), name
    if folder := os.environ.get("MMWD_TEST_SHOTS"):
        page.screenshot(path=f"{folder}/{name}.png")


def revoke(page):
    page.click("button[name=revoke]")
    expect(page.locator("#asking [role=alert]")).to_be_visible()
    look(page, "revoking")
    page.dblclick("button.danger[name=revoke]")
    expect(page.locator("[role=status]")).to_be_visible()


@pytest.mark.both_databases
def test_from_an_invitation_to_forgetting(hub, machine, browser, cleanup, tmp_path):
    start = SimpleNamespace(base=hub.url, link=invitation(hub, "dev"))
    page = cleanup.enter_context(tab(browser, start, viewport={"width": 900, "height": 620}))
    page.fill("[name=password]", PASSWORD)
    page.fill("[name=again]", PASSWORD)
    page.dblclick("button.primary")
    expect(page.locator("h3")).to_have_text("Link your first computer")
    look(page, "new-account")
    page.click("nav >> text=Keys")
    page.dblclick("button:text('Make a key')")
    key = page.inner_text("#secret")
    page.reload()
    expect(page.locator("button[name=revoke]")).to_have_count(1)
    look(page, "keys")
    session, _ = write_demo(machine)
    machine.join(hub, key=key)
    machine.sync()

    page.click("nav >> text=Search")
    page.fill("input[type=search]", "customers")
    page.click("a.row:has(mark)")
    expect(page.locator("article.user")).to_contain_text("charged twice")
    for path, text in (("activity", "shop"), ("secrets", "github"), ("plan", "is active"), ("sync", "2 sessions")):
        page.goto(f"{hub.url}/my/{path}")
        expect(page.locator("main")).to_contain_text(text)
    eventually(lambda: page.reload() and "cycle completed" in page.inner_text(".device"))
    look(page, "sync")

    page.goto(f"{hub.url}/my/data")
    look(page, "data")
    with page.expect_download() as download:
        page.click("button:text('Download')")
    download.value.save_as(tmp_path / "export.zip")
    with ZipFile(tmp_path / "export.zip") as bundle:
        assert b"charged twice" in bundle.read(next(name for name in bundle.namelist() if session.id in name))
    (tmp_path / "export.zip").unlink()
    page.fill("[name=id]", session.id)
    page.click("text=Show what would go")
    expect(page.locator("li")).to_contain_text("charged twice")
    assert len(machine.sessions()) == 2
    page.click("text=Forget for good")
    eventually(lambda: len(machine.sessions()) == 1)
    hub.await_erasure("charged twice")

    page.click("nav >> text=Devices")
    revoke(page)
    expect(page.locator(".tag.warn")).to_have_text("revoked")
    page.click("nav >> text=Keys")
    expect(page.locator("dd").last).to_have_text("laptop")
    revoke(page)
    expect(page.locator("button[name=revoke]")).to_have_count(0)
    assert hub.client(key).rpc("tools/list").status_code == 401
    page.click("text=Sign out")
    page.wait_for_url("**/sign-in")
    page.goto(f"{hub.url}/my/notes")
    expect(page.locator("h1")).to_have_text("Sign in")


def test_on_a_phone_in_russian_an_apps_name_stays_text(person, shared_hub, browser, cleanup):
    name = "<img src=x onerror=alert(1)>"
    app = App(person, client_name=name)
    tokens = app.connect()
    start = SimpleNamespace(base=shared_hub.url, link=str(app.authorize().url))
    link = f'<a href="{start.link}">Connect</a>'
    page = cleanup.enter_context(tab(browser, start, viewport={"width": 375, "height": 740}, color_scheme="dark"))
    page.click("button[name=language]")
    expect(page.locator("h1")).to_have_text("Вход")
    look(page, "sign-in")
    page.fill("[name=name]", person.name)
    page.fill("[name=password]", PASSWORD)
    page.keyboard.press("Enter")
    expect(page.locator("dd").first).to_have_text(name)
    expect(page.locator("dd").nth(1)).to_have_text("app.example")
    look(page, "consent")
    with page.context.new_page() as elsewhere:  # A link on another site must find the person signed in.
        elsewhere.route("https://app.example/", lambda route: route.fulfill(content_type="text/html", body=link))
        elsewhere.goto("https://app.example/")
        elsewhere.click("a")
        elsewhere.wait_for_url("**/consent?*")
    for path in ("keys", "devices", "shares", "audit", "plan", "data", "apps"):
        page.goto(f"{shared_hub.url}/my/{path}")
        look(page, f"phone-{path}")
    revoke(page)
    expect(page.locator(".empty")).to_be_visible()
    assert app.caller(tokens).rpc("tools/list").status_code == 401


def test_the_hub_shows_a_stuck_devices_backlog(hub, machine, cleanup):
    person = cleanup.enter_context(Person(hub, "dev")).join()
    write_demo(machine)
    machine.join(hub)
    hub.kill()
    hub.start("--min-free", "1000TB")
    Claude(machine, machine.project()).user("walrus " * 3000)

    def sync_page():
        machine.sync(code=None)
        return person.get("/my/sync").text

    eventually(lambda: "low on disk" in sync_page())
    assert "<dd>21." in sync_page().rpartition("</time>")[2]
    hub.kill()
    hub.start()
    eventually(lambda: "cycle completed" in sync_page())
    assert sync_page().count("<dd>0 bytes</dd>") == 2


def signed_in(person, browser, cleanup):
    page = cleanup.enter_context(
        tab(browser, SimpleNamespace(base=person.hub.url, link=f"{person.hub.url}/my/sign-in"))
    )
    page.fill("[name=name]", person.name)
    page.fill("[name=password]", PASSWORD)
    page.keyboard.press("Enter")
    page.wait_for_url("**/my/")
    return page


def test_an_apps_item_is_forgotten_from_the_notes_drawn_from_it(person, browser, cleanup):
    app = App(person)
    api = app.caller(app.connect(access="write"), "/v1/mcp")
    api.text("memory_add", items=[{"text": "I moved to Lisbon last May.", "author": "Ann"}])
    page = signed_in(person, browser, cleanup)
    eventually(lambda: page.goto(f"{person.hub.url}/my/notes") and page.locator(".note").count())
    expect(page.locator("button[name=hide]")).to_have_count(0)
    page.get_by_text("Saved by an app").first.click()
    expect(page.locator(".typed")).to_have_text("I moved to Lisbon last May.")
    page.get_by_text("Forget…").click()
    page.click("text=Forget for good")
    expect(page.locator("[role=status]")).to_be_visible()
    assert "Lisbon" not in api.text("memory_search", query="Where does Ann live?")


def test_in_a_grace_period_the_notes_say_why_they_cannot_be_changed_and_can_still_be_forgotten(
    person, browser, cleanup
):
    person.hub.client(person.hub.add_key(person.name)).text("remember", content="The walrus sleeps.")
    person.hub.admin("account", "set", person.name, "--subscription", "grace")
    page = signed_in(person, browser, cleanup)
    page.goto(f"{person.hub.url}/my/notes")
    expect(page.locator(".notice:visible")).to_contain_text("read-only")
    expect(page.locator("button[name=hide]")).to_have_count(0)
    page.get_by_text("Forget…").click()
    page.click("text=Forget for good")
    page.goto(f"{person.hub.url}/my/sync")
    expect(page.locator(".notice:visible")).to_contain_text("until the subscription is renewed")
    page.goto(f"{person.hub.url}/my/notes")
    expect(page.locator(".empty")).to_be_visible()
