"""The pages under what people really do: paste, go back, click twice, use a phone, and watch a session run."""

import re

import pytest
from playwright.sync_api import expect

from tests.rig.machine import Machine
from tests.rig.page import Ui
from tests.rig.transcripts import Claude, Codex, noise

expect.set_options(timeout=30_000)
PHONE = {"viewport": {"width": 360, "height": 740}}
TYPED = "See pkg/__init__.py, build/*/tmp/* and \\\\nas\\share:\n- old line\n+ new line\n    # indented"


def write_work(machine, shop):
    session = Claude(machine, shop, days_ago=1).user(TYPED)
    session.call("Read", {"file_path": f"{shop}/src/cart/pricing/total.py"})
    session.call("Grep", {"path": f"{shop}/src", "pattern": "round_half"})
    session.call("TodoWrite", {"todos": [{"content": "Round the totals", "status": "pending"}]})
    session.call("ExitPlanMode", {"plan": "## Steps\n1. Use **cents**"})
    session.edit("src/total.py", "1.0", "100").assistant("I changed [total.py:3](src/total.py#L3).")
    session.user("Now look for other floats").call("Task", {"description": "Hunt floats", "prompt": "Find each float"})
    session.agent(machine).user("Find each float").assistant("There is one in the tax table.")
    log = f"Exit code 1\n{noise(40_000)} deadlock in heron table {noise(40_000)}".replace("a ", "a\n")
    session.call("Bash", {"command": f"cd {shop} && make check"}, log, is_error=True)
    return session.assistant("The check fails.")


@pytest.fixture(scope="module")
def ui(tmp_path_factory):
    with Machine(tmp_path_factory.mktemp("hands")) as machine:
        work = write_work(machine, machine.project("shop"))
        for number in range(45):
            Codex(machine, machine.project("infra"), days_ago=30 * number + 2).user(f"walrus deploy number {number}")
        long = Claude(machine, days_ago=3)
        for number in range(79):
            long.user(f"step {number}")
        long.tool("make edge", "the edge's result").assistant("Past the edge.")
        orphan = Claude(machine, days_ago=4)
        orphan.agent(machine).user("Warm up").assistant("Ready.")
        machine.sync()
        with Ui(machine) as served:
            served.machine, served.work, served.long, served.orphan = machine, work, long, orphan
            yield served


def in_view(locator):
    expect(locator).to_be_in_viewport()


def test_the_reader_shows_what_was_typed_and_what_each_call_is_about(ui, browse):
    page = browse(ui, **PHONE)
    page.goto(f"{ui.base}/read/{ui.work.id}")
    assert page.locator("article.user .typed").first.inner_text() == TYPED
    gists = page.locator("article summary code").all_inner_texts()
    assert [*gists[:2], gists[-1]] == ["total.py · src/cart/pricing", "round_half src", "make check"]
    expect(page.locator("article.failed")).to_contain_text("make check")
    expect(page.locator(".prose code")).to_have_text("total.py:3")
    for tool in ("TodoWrite", "ExitPlanMode", "What the sub-agent did"):
        page.locator("summary", has_text=tool).click(position={"x": 5, "y": 5})
    expect(page.locator(".argument", has_text="Round the totals")).to_have_text("☐ Round the totals")
    expect(page.locator(".call .prose strong")).to_have_text("cents")
    expect(page.locator(".onward article").last).to_contain_text("There is one in the tax table.")
    expect(page.locator(".files .tabs a").last).to_have_text(re.compile("^Find each float"))


def test_a_call_at_the_edge_of_a_page_has_its_result_and_no_command_is_offered_that_would_fail(ui, browse):
    page = browse(ui)
    page.goto(f"{ui.base}/read/{ui.long.id}")
    page.locator("article").last.locator("summary").click()
    expect(page.locator("article").last).to_contain_text("the edge's result")
    expect(page.locator("#restore")).to_have_count(1)
    page.get_by_role("link", name="Later").first.click()
    expect(page.locator("article")).to_have_text([re.compile("Past the edge")])
    page.goto(f"{ui.base}/read/{ui.orphan.id}")
    expect(page.locator("article").last).to_contain_text("Ready.")
    expect(page.locator("#restore")).to_have_count(0)


def test_a_hit_deep_in_a_long_output_is_marked_and_in_view(ui, browse):
    page = browse(ui)
    page.goto(f"{ui.base}/?q=deadlock+heron")
    expect(page.locator(".found h3")).to_contain_text("See pkg/__init__.py")
    page.locator(".row").first.click()
    in_view(page.locator(".focus mark", has_text="heron"))
    expect(page.get_by_text("Open the whole text")).to_have_count(1)


def test_search_keeps_its_place_and_tells_the_truth(ui, browse):
    page = browse(ui, **PHONE)
    page.goto(f"{ui.base}/?q=walrus")
    in_view(page.locator("[name=until]"))
    expect(page.get_by_role("status")).to_have_text("The best passages")
    page.get_by_text("Show more").click()
    expect(page.locator(".row")).to_have_count(40)
    in_view(page.locator(".row").nth(9))
    page.locator(".row").nth(18).click()
    expect(page.locator("article.focus")).to_be_visible()
    page.go_back()
    in_view(page.locator(".row").nth(18))
    page.goto(f"{ui.base}/?q=walrus")
    page.locator("[name=since]").press_sequentially("0101202", delay=150)
    assert (page.locator(".row").count(), "since" in page.url) == (10, False)
    for address, said in (("/?role=user", "Type some words"), ("/?since=2999-01-01", "No session fits")):
        page.goto(ui.base + address)
        expect(page.locator(".empty")).to_contain_text(said)


def test_an_outline_leads_to_turns_to_a_files_history_and_to_the_project(ui, browse):
    page = browse(ui, viewport={"width": 1280, "height": 400})
    page.goto(f"{ui.base}/read/{ui.work.id}")
    expect(page.locator(".outline ol li").last).to_contain_text("failed: 1")
    page.locator(".outline").get_by_text("Now look for other floats").click()
    in_view(page.locator("article.user").last)
    page.locator(".outline").get_by_text("src/total.py").click()
    expect(page.locator(".row .title")).to_contain_text(["See pkg/__init__.py"])
    page.get_by_role("link", name="Projects").click()
    page.locator(".row", has_text="shop").click()
    for told in ("make check", "Round the totals", "The check fails."):
        expect(page.locator(".standing").first).to_contain_text(told)


def test_a_live_session_grows_on_the_page(ui, browse):
    live = Claude(ui.machine, ui.machine.project("live")).user("Watch this")
    ui.machine.sync()
    page = browse(ui)
    page.goto(f"{ui.base}/read/{live.id}")
    live.tool("make", "built").assistant("It is built.")
    expect(page.locator("article")).to_contain_text(["Watch this", "make", "It is built."])
    expect(page.locator("article")).to_have_count(3)


def test_activity_has_few_wide_bars_over_all_time_and_tells_each_ones_count(ui, browse):
    page = browse(ui, **PHONE)
    for period, most in (("365 days", 13), ("All time", 5)):
        page.goto(f"{ui.base}/activity?project={ui.machine.project('infra')}")
        page.get_by_role("link", name=period).click()
        expect(page.locator(".tabs [aria-current]").last).to_have_text(period)
        assert page.locator(".chart a").count() <= most
        assert page.locator(".chart a").first.bounding_box()["width"] > 15
    expect(page.locator("figcaption")).to_contain_text("45 sessions")
    page.locator(".chart a").first.focus()
    expect(page.locator("#reading")).to_have_text(re.compile(r"^\d{4}-\S+ – \S+: \d+ sessions? "))


def test_a_device_is_linked_by_its_id_with_the_time_of_its_last_message(machine, serve, browse):
    session = Claude(machine, days_ago=400).user("long ago")
    session.write({"type": "queue-operation", "operation": "dequeue", "timestamp": Claude(machine).stamp()})
    ui = serve()
    page = browse(ui)
    page.goto(f"{ui.base}/sync")
    expect(page.locator(".device time")).to_contain_text(session.stamp()[:10])
    name = page.locator(".device a").inner_text()
    page.locator(".device a").click()
    expect(page.locator(".title")).to_have_text("long ago")
    assert page.input_value("[name=device]") not in ("", name)


def test_a_form_acts_once_says_so_and_keeps_its_place(ui, browse):
    shim = ui.machine.shim()
    for key in ("one", "two"):
        for value in ("red", "blue"):
            shim.call("remember", content=f"{key} is {value}", fact_key=key)
    page = browse(ui, **PHONE)
    page.goto(f"{ui.base}/notes?shelf=conflicts")
    box = page.get_by_text("Keep this one").first.bounding_box()
    page.mouse.click(box["x"] + 5, box["y"] + 5)
    expect(page.get_by_role("status")).to_contain_text("That note stands")
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    page.goto(f"{ui.base}/notes")
    expect(page.get_by_text("Conflicts · 1")).to_be_visible()
    form = {"csrf": ui.csrf(), "sent": "1", "content": TYPED}
    assert [ui.http.post("/notes", data=form).status_code for _ in range(2)] == [303, 303]
    assert [note["text"] for note in ui.machine.json("notes")["notes"]].count(TYPED) == 1
    for number in range(12):
        shim.call("remember", content=f"filler {number}")
    page.reload()
    assert page.locator(".note .typed", has_text="nas").inner_text() == TYPED
    page.locator(".note", has_text="nas").get_by_text("Hide").click()
    expect(page.get_by_role("status")).to_contain_text("hidden")
    in_view(page.locator(".note", has_text="filler 0"))


def test_a_note_and_a_session_are_forgotten_where_they_are_shown(ui, browse):
    session = Claude(ui.machine, ui.machine.project("gone")).user("the pelican plan")
    ui.machine.ctl("remember", "the pelican note")
    ui.machine.sync()
    page = browse(ui)
    for address, place in (("/notes", ".note:has-text('pelican')"), (f"/read/{session.id}", ".about")):
        before = len(ui.machine.hits("pelican"))
        page.goto(ui.base + address)
        page.locator(place).get_by_text("Forget…").click()
        expect(page.locator("form li")).to_contain_text("the pelican")
        assert len(ui.machine.hits("pelican")) == before
        page.get_by_text("Forget for good").click()
        expect(page.get_by_role("status")).to_contain_text("Forgotten")
    assert ui.machine.hits("pelican") == []


def test_on_a_phone_the_conversation_begins_on_the_first_half_of_the_screen_and_calls_can_be_hidden(ui, browse):
    page = browse(ui, **PHONE)
    page.goto(f"{ui.base}/sessions")
    page.click("a.row:has-text('pkg/')")
    assert page.locator("article").first.bounding_box()["y"] < PHONE["viewport"]["height"] / 2
    expect(page.locator("article.tool_input").first).to_be_visible()
    page.get_by_label("Hide calls").check()
    expect(page.locator("article.tool_input:visible")).to_have_count(0)
    expect(page.get_by_text("The check fails.")).to_be_visible()


def test_a_command_that_the_person_ran_in_codex_is_shown_as_a_call(ui, browse):
    session = Codex(ui.machine, ui.machine.project("own")).user("Look at the tree")
    result = "<result>\nExit code: 0\nDuration: 0.01 seconds\nOutput:\nclean tree\n</result>"
    ran = f"<user_shell_command>\n<command>\ngit status\n</command>\n{result}\n</user_shell_command>"
    session.write(session.item("user", ran))
    ui.machine.sync()
    page = browse(ui)
    page.goto(f"{ui.base}/read/{session.id}")
    page.locator("article summary", has_text="git status").click(position={"x": 5, "y": 5})
    expect(page.locator("article").last).to_contain_text("clean tree")
    expect(page.locator("main")).not_to_contain_text(re.compile("<(user_shell_command|command|result)>"))


def test_two_devices_of_one_name_each_lead_to_their_own_sessions(machines, hub, browse, cleanup):
    first, second = machines("first"), machines("second")
    for machine in (first, second):
        Claude(machine).user(f"written on the {machine.home.name}")
        machine.join(hub)
        machine.ctl("devices", "rename", "laptop")
        machine.sync()
    first.sync()
    ui = cleanup.enter_context(Ui(first))
    page, titles = browse(ui), {}
    for number in range(2):
        page.goto(f"{ui.base}/sync")
        name = (link := page.locator(".device a").nth(number)).inner_text()
        link.click()
        titles[name] = page.locator(".row .title").inner_text()
    assert sorted(titles.values()) == ["written on the first", "written on the second"]
    assert all(name.startswith("laptop (") for name in titles)
