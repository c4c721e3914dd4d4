"""Each page in Chromium. Every tab also checks that nothing ran, broke the policy, or was fetched from elsewhere."""

import re

import pytest
from playwright.sync_api import expect

from tests.rig import needs
from tests.rig.machine import Machine, copy_tree
from tests.rig.page import Ui
from tests.rig.transcripts import Claude, Codex
from tests.web.demo import write_demo

expect.set_options(timeout=30_000)
PAGES = ("/", "/?q=error", "/sessions", "/notes", "/activity?days=365", "/secrets", "/sync", "/projects")
PHONE = {"viewport": {"width": 360, "height": 740}, "color_scheme": "dark"}


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def background(page):
    return page.evaluate("getComputedStyle(document.body).backgroundColor")


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    with Machine(tmp_path_factory.mktemp("real")) as machine:
        copy_tree(needs.shared_data("real-home"), machine.home)
        machine.sync()
        with Ui(machine) as ui:
            ui.sessions = machine.sessions()
            yield ui


@pytest.mark.parametrize(("language", "options"), [("en", {}), ("ru", PHONE)])
def test_each_page_shows_real_sessions_and_fits(real, browse, language, options):
    page = browse(real, **options)
    if language == "ru":
        page.get_by_role("button", name="Русский").click()
        expect(page.locator("html")).to_have_attribute("lang", "ru")
    longest = sorted(real.sessions, key=lambda each: -real.sessions[each]["messages"])[:3]
    contents = (".row", "mark", ".row", ".empty", ".chart rect", "h1", ".device", ".row")
    for path, content in (*zip(PAGES, contents, strict=True), *((f"/read/{each}", "article") for each in longest)):
        assert page.goto(real.base + path).ok
        assert page.locator(content).count(), path
        assert page.get_attribute("html", "lang") == language
        assert fits(page), path


def test_every_real_session_is_listed_and_opens_with_its_calls(real):
    listed = [
        re.findall(r'/read/([^"]+)"', real.http.get(f"/sessions?all=1&page={page}").text) for page in (1, 2, 3, 4)
    ]
    assert [each for page in listed for each in page] == list(real.sessions)
    for session in real.sessions:
        html = real.http.get(f"/read/{session}").raise_for_status().text
        assert "<article" in html
        for call in re.findall(r'data-source="/\w+(/call[^"]+)"', html)[:3]:
            assert 'class="argument"' in real.http.get(call).text


def test_search_follows_typing_and_filters_and_leads_to_the_message_by_keyboard(machine, serve, browse):
    write_demo(machine)
    page = browse(serve())
    page.get_by_role("searchbox").press_sequentially("webhook")
    page.wait_for_url("**/?q=webhook")
    expect(page.locator(".found", has_text="Claude Code").first).to_be_visible()
    page.select_option("[name=client]", "codex")
    expect(page.locator(".row")).to_have_count(1)
    page.reload()
    expect(page.locator("[name=client]")).to_have_value("codex")
    page.locator("h2").click()
    for key in ("/", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("article.focus")).to_contain_text("Deploy the webhook worker with ****")


def test_the_reader_shows_code_diffs_agents_branches_and_the_restore_command(machine, serve, browse):
    session, _ = write_demo(machine)
    session.agent(machine).user("Look for other double charges").assistant("There are none.")
    trunk = session.bytes()
    session.user("Ship it")
    machine.sync()
    session.path.write_bytes(trunk)
    session.user("Wait for review")
    page = browse(serve(), permissions=["clipboard-read", "clipboard-write"])
    page.get_by_text("Why are some customers").click()
    expect(page.locator(".prose strong")).to_have_text("retries")
    expect(page.locator(".prose .t-k").first).to_have_text("def")
    expect(page.locator("article > details[data-source]")).to_have_count(3)
    page.click("summary:has-text('Edit')")
    expect(page.locator(".added")).to_have_text("+    if not Payment.insert_once(event.id):")
    expect(page.locator(".removed")).to_have_text("-    if Payment.exists(event.id):")
    page.keyboard.press("j")
    page.keyboard.press("o")
    expect(page.get_by_text("12 passed in 0.41s")).to_be_visible()
    expect(page.locator("article").last).to_contain_text("Wait for review")
    page.locator(".fork").get_by_text("Branch 2").click()
    expect(page.locator("article").last).to_contain_text("Ship it")
    page.locator(".stamp").last.click()
    expect(page.locator(".focus")).to_contain_text("Ship it")
    page.wait_for_load_state()
    page.get_by_role("button", name="Copy").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    command = page.evaluate("navigator.clipboard.readText()")
    assert command == f"mmwctl restore {session.id} --branch 2"
    page.get_by_role("link", name="Look for other double charges").click()
    expect(page.locator("article").last).to_contain_text("There are none.")
    session.path.unlink()
    machine.run(*command.split())
    assert b"Ship it" in session.bytes()


def test_notes_are_saved_settled_hidden_and_brought_back_without_scripts(machine, serve, browse):
    machine.ctl("remember", "The port is 5432", "--fact-key", "db.port")
    page = browse(serve(), java_script_enabled=False)
    page.get_by_role("link", name="Notes").click()
    page.get_by_text("New note").click()
    page.fill("[name=content]", "Порт 6432")
    page.fill("[name=fact_key]", "db.port")
    page.get_by_role("button", name="Save").click()
    expect(page.locator(".conflict .note")).to_have_count(2)
    page.locator(".note", has_text="6432").get_by_text("Keep this one").click()
    expect(page.locator(".note")).to_have_count(1)
    assert [note["text"] for note in machine.json("notes")["notes"]] == ["Порт 6432"]
    page.get_by_role("button", name="Hide").click()
    expect(page.get_by_text("No notes here.")).to_be_visible()
    page.get_by_text("Hidden · 2").click()
    page.locator(".note", has_text="5432").get_by_text("Bring back").click()
    expect(page.get_by_text("Current · 1")).to_be_visible()
    assert [hit["text"] for hit in machine.hits("port")] == ["The port is 5432"]


def test_activity_and_secrets_lead_to_their_sessions_in_either_theme(machine, serve, browse):
    write_demo(machine)
    ui = serve()
    page = browse(ui)
    page.goto(f"{ui.base}/activity")
    expect(page.locator("figcaption a")).to_have_text(
        ["Claude Code · 1 session · 0 tokens", "Codex · 1 session · 0 tokens"]
    )
    page.locator(".chart a").first.click()
    expect(page.locator(".title")).to_have_text([re.compile("^Deploy")])
    page.get_by_role("link", name="Secrets").click()
    page.locator(".tabs").get_by_text("github_token").click()
    expect(page.locator(".title")).to_have_text([re.compile("^github_token")])
    page.wait_for_url("**/secrets?kind=github_token")
    light = background(page)
    page.get_by_role("button", name="Theme").click()
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    page.wait_for_load_state()
    assert page.url.endswith("/secrets?kind=github_token")
    assert light != background(page) == background(browse(ui, color_scheme="dark"))


def test_html_and_script_in_transcripts_stay_text(machine, hub, serve, browse):
    tag = "\"'><img class=planted src=x onerror=alert(1)>"
    text = "\n\n".join(
        [
            f"error {tag} </textarea></title><script class=planted>alert(2)</script> {{{{ 7 * 7 }}}}",
            f"<style class=planted>*{{display:none}}</style><iframe class=planted src={hub.url}></iframe>",
            f"![picture]({hub.url}/a.png) [a](javascript:alert(3)) [b](data:text/html,x) [c](/notes) [d](//x)",
            f'[e]({hub.url} "{tag}") <JavaScript:alert(4)> \u202egnp.exe',
            f"```{tag}\n{tag}\n```\n```html\n{tag}\n```\n```diff\n+{tag}\n```",
            f"| a |\n|--:|\n| {tag} |",
            "wide" * 500,
        ]
    )
    session = Claude(machine, machine.project(tag), session=tag).user(text).assistant(text).tool(text, text, tag)
    edit = {tag: tag, "old_string": tag, "new_string": text, "file_path": tag}
    thought = {"type": "thinking", "thinking": text}
    session.write(session.said("assistant", [thought, {"type": "tool_use", "id": "e", "name": "Edit", "input": edit}]))
    session.agent(machine, tag).user(text)
    session.assistant(f"{'> ' * 5000}{'[' * 20_000} <b>the very end</b>")
    Codex(machine).user(text).assistant(text)
    for content in (text, tag):
        machine.ctl("remember", content, "--fact-key", tag, "--workspace", tag)
    machine.ctl("login", "--name", tag, MMW_ENDPOINT=hub.url, MMW_API_KEY=hub.key)
    ui = serve()
    page = browse(ui, **PHONE)

    def check():
        assert page.locator(".planted, main img, main script, main style, main iframe, [onerror]").count() == 0
        links = page.locator(".prose a[rel]").evaluate_all("links => links.map(link => link.href)")
        assert all(link.startswith(hub.url) for link in links)
        assert "\u202e" not in page.inner_text("main")
        assert fits(page), page.url

    for path in (
        *PAGES,
        f"/?q={tag}",
        f"/?q=a&since={tag}",
        f"/activity?project={tag}",
        f"/file?path={tag}",
        "/sessions",
    ):
        page.goto(ui.base + path)
        check()
    page.locator(".row", has_text="Claude Code").click()
    expect(page.locator("article.user")).to_contain_text("<script class=planted>alert(2)</script> {{ 7 * 7 }}")
    page.wait_for_load_state()
    for summary in page.locator("article summary").all():
        summary.click()
    expect(page.locator(".part")).to_have_count(3)
    check()
    assert page.inner_text("#restore").startswith("mmwctl restore '\"'\"'\"'><img")
    page.get_by_text("Open the whole text").click()
    expect(page.locator("pre")).to_contain_text("<b>the very end</b>")
