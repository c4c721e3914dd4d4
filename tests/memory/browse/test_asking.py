"""Outline, blame, read, filters and stats, as people and models ask for them."""

import re
from types import SimpleNamespace

import pytest

from tests.rig.hub import Hub
from tests.rig.machine import Machine
from tests.rig.transcripts import Claude, Codex, new_id

REMOTE = "https://git.example.com/dev/shop"
FIRST = "def total(items):\n    return sum(items)\n"
PATCH = "*** Begin Patch\n*** Update File: cart.py\n@@\n+import decimal\n def total(items):\n*** End Patch"


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    """One file is written on a desktop, and then changed on a laptop: in a worktree, and by a sub-agent."""
    folder = tmp_path_factory.mktemp("asking")
    with Machine(folder / "laptop") as laptop, Machine(folder / "desktop") as desktop, Hub(folder / "hub", "") as hub:
        shop, elsewhere = laptop.project("shop", REMOTE), desktop.project("clone", REMOTE)
        wrote = Claude(desktop, elsewhere, days_ago=3).user("Write the cart")
        wrote.call("Write", {"file_path": f"{elsewhere}/cart.py", "content": FIRST}).reply("Written.", 100, "old-model")
        rounded = Claude(laptop, laptop.worktree(shop, laptop.home / "trees/round"), days_ago=2)
        rounded.write(rounded.said("user", "Look at the walrus", gitBranch="main"))
        rounded.write(rounded.said("user", "Round the walrus total", gitBranch="rounding"))
        patch = {"structuredPatch": [{"newStart": 1, "lines": [" def total(items):", "-old", "+new"]}]}
        rounded.edit("cart.py", "sum(items)", "round(sum(items), 2)", toolUseResult=patch)
        rounded.tool("git commit -am Round", "[rounding 9f2c41d] Round").reply("Rounded.", 10, "new-model")
        fork = rounded.fork(laptop).user("A fork of it")
        Claude(laptop, shop, days_ago=2).user("Try the walrus").edit("cart.py", "none", "such", is_error=True)
        lead = Codex(laptop, shop, days_ago=1).user("Prepare for decimals")
        Codex(laptop, shop, days_ago=1, parent_thread_id=lead.id).user("Import it").call(
            "apply_patch", {"input": PATCH}, "Success."
        )
        other = (
            Claude(laptop, laptop.project("other", "https://git.example.com/dev/other"))
            .user("Another cart")
            .edit("cart.py", "a", "b")
        )
        long = Claude(laptop, shop, days_ago=9)
        for number in range(130):
            long.user(f"Step {number} " + "asked " * 200).edit(f"src/module_{number}.py", "a", "b").assistant(
                f"Did {number} " + "told " * 300
            )
        (shop / "cart.py").write_text("import decimal\ndef total(items):\n    return round(sum(items), 2)\n# By hand\n")
        hub.start()
        desktop.join(hub)
        laptop.join(hub)
        yield SimpleNamespace(**locals())


def blamed(team, target, cwd=None):
    return [each["session"] for each in team.laptop.json("blame", target, cwd=cwd or team.shop)["changes"]]


def sessions_in(answer):
    return re.findall(r"session ([\w-]{36})", answer)


def test_a_file_is_followed_across_machines_worktrees_and_clients(team):
    expected = [team.lead.id, team.rounded.id, team.wrote.id]
    assert blamed(team, "cart.py") == blamed(team, team.shop / "cart.py", team.laptop.home) == expected
    assert sessions_in(team.laptop.shim(team.shop).call("blame", path="cart.py")) == expected
    assert sessions_in(team.hub.client().text("blame", path=f"{team.elsewhere}/cart.py")) == expected
    assert blamed(team, "cart.py", team.laptop.home) == [team.other.id, *expected]
    shown = team.laptop.ctl("blame", "cart.py", cwd=team.shop).stdout
    assert re.search(
        r"\[sub-agent\]\n  Prepare for decimals\n.*Round the walrus total.*claude@desktop", shown, re.DOTALL
    )


def test_a_line_is_followed_by_its_text_or_else_by_its_number(team):
    lead, rounded, wrote = team.lead.id, team.rounded.id, team.wrote.id
    assert [blamed(team, f"cart.py:{line}") for line in (1, 2, 3, 4)] == [[lead], [wrote], [rounded, wrote], []]
    at_hub, file = team.hub.client(), f"{team.rounded.cwd}/cart.py"
    assert sessions_in(at_hub.text("blame", path=f"{file}:3", text="return round(sum(items), 2)")) == [rounded, wrote]
    assert [rounded in at_hub.text("blame", path=f"{file}:{line}") for line in (1, 2)] == [False, True]


def test_a_commit_is_found_by_any_length_of_its_hash(team):
    assert [blamed(team, each) for each in ("9f2c41d", "9F2C41D" + "a" * 33, "9f2c41e")] == [[team.rounded.id]] * 2 + [
        []
    ]
    assert "PATH:LINE" in team.laptop.ctl("blame", " ", code=2).stderr


def test_nothing_reaches_past_a_models_scope(team):
    tools = team.laptop.shim(team.other.cwd)
    assert sessions_in(tools.call("blame", path="cart.py")) == [team.other.id]
    assert [sessions_in(tools.call("blame", path=str(each))) for each in (team.shop / "cart.py", "9f2c41d")] == [[], []]
    for tool, arguments in (
        ("outline", {"id": team.rounded.id}),
        ("search", {"query": "walrus", "session": team.rounded.id}),
    ):
        assert "There is no session" in tools.call(tool, is_error=True, **arguments)


def test_a_long_outline_is_paged_and_each_page_tells_where_the_work_stands(team):
    numbers, start = [], 1
    while start:
        answer = team.hub.client().text("outline", id=team.long.id, start=start)
        assert (len(answer) <= 8000, "Did 129" in answer, "Changed files (130)" in answer) == (True, True, True)
        numbers += map(int, re.findall(r"^(\d+)\. m", answer, re.MULTILINE)[:-1])
        start = int("".join(re.findall(r"start=(\d+)", answer)) or 0)
    assert numbers == list(range(1, 130))


def test_read_starts_from_the_end_and_leaves_out_tool_output(team):
    tools = team.laptop.shim(team.shop)
    answer = tools.call("read", id=team.long.id, from_end=True, before=30, after=50)
    assert ("Did 129" in answer, "Step 0 " in answer, "(earlier: " in answer, "(later: " in answer) == (
        True,
        False,
        True,
        False,
    )
    answer = tools.call("read", id=team.rounded.id, tool_output=False)
    assert ("git commit" in answer, "9f2c41d" in answer) == (True, False)
    shown = team.laptop.json("show", team.rounded.id, "--last", 2, "--no-tool-output")["messages"]
    assert [(each["text"], each.get("outcome")) for each in shown] == [
        ("git commit -am Round", "ok"),
        ("Rounded.", None),
    ]


def test_filters_by_session_file_and_git_branch(team):
    def listed(*options):
        return {
            each["session"]
            for each in team.laptop.json("sessions", *options, cwd=team.shop)["sessions"]
            if not each["parent"]
        }

    assert listed("--file", "cart.py") == {team.lead.id, team.rounded.id, team.wrote.id}
    assert (listed("--git-branch", "main"), listed("--session", team.fork.id[:8])) == (
        {team.rounded.id, team.fork.id},
        {team.fork.id},
    )
    assert [each["text"] for each in team.laptop.hits("walrus", "--git-branch", "rounding")] == [
        "Round the walrus total"
    ]
    for filters in ({"file": "cart.py"}, {"session": team.rounded.id}):
        assert sessions_in(team.hub.client().text("search", query="walrus", **filters)) == [team.rounded.id]


def test_stats_count_a_forks_copies_once(team):
    def tokens(by, *options):
        return {
            row["key"]: row["tokens"]
            for row in team.laptop.json("stats", "--by", by, *options)["rows"]
            if row["tokens"]
        }

    assert (tokens("device"), tokens("model")) == ({"desktop": 100, "laptop": 10}, {"old-model": 100, "new-model": 10})
    assert (list(tokens("day").values()), tokens("client", "--device", "laptop")) == ([100, 10], {"claude": 10})
    assert re.search(r"^Total +8 +110 +108 +0 +0 +2$", team.laptop.ctl("stats").stdout, re.MULTILINE)


def test_the_session_that_was_just_cleared_is_not_taken_for_the_asker(machine):
    cleared = Claude(machine, days_ago=0.01).user("Round the heron total").assistant("Rounded.")
    tools = machine.shim(CLAUDE_CODE_SESSION_ID=cleared.id)
    assert sessions_in(tools.call("recent")) == []
    heir = Claude(machine, days_ago=0.005).user("<command-name>/clear</command-name>").user("What did we round?")
    assert sessions_in(tools.call("recent")) == [cleared.id]
    cleared.days_ago = 0  # So that one was cleared in another window.
    cleared.user("And what else?")
    assert sessions_in(tools.call("recent")) == [heir.id]


def test_sessions_of_one_title_and_ids_of_one_start_are_told_apart(machine):
    template = "Review the change below, and mind the style of the project and its tests. " * 3
    for name in ("heron", "walrus"):
        Claude(machine, session=f"01234567-89a{name[0]}{new_id()[12:]}").user(f"{template} The {name} patch")
    rows = machine.ctl("sessions").stdout.splitlines()[1:]
    assert sorted((row.split()[0], row.partition("… ")[2]) for row in rows) == [
        ("01234567-89ah", "heron patch"),
        ("01234567-89aw", "walrus patch"),
    ]


def test_a_terminal_gets_the_latest_sessions_and_a_pipe_all(machine):
    for number in range(42):
        Claude(machine, days_ago=number).user(f"Work on the walrus, {number} days ago")
    machine.sync()
    _, shown = machine.in_terminal("mmwctl", "sessions")
    assert (shown.count("walrus"), " 0 days" in shown, "--limit lists more" in shown) == (40, True, True)
    assert machine.ctl("sessions").stdout.count("walrus") == 42
