"""Small homes that were once misread. They are joined into one, each under session ids of its own."""

import shutil

import pytest

from tests.rig import needs
from tests.rig.machine import Machine, copy_tree, traces

CASES = [
    "claude-bare-command-title",
    "claude-channel-prompt",
    "claude-compact-replay",
    "claude-housekeeping-unknown",
    "claude-teammate-as-user",
    "claude-workflow-files",
    "codex-ide-title",
    "codex-renamed-title",
    "codex-undone-turn-unmarked",
    "codex-revert-segments",
    "runs-crowd-out-people",
]


def own(case, text):
    number = f"{CASES.index(case):04}"
    return text.replace("-1111-4111-", f"-{number}-4111-").replace("-1111-7111-", f"-{number}-7111-")


@pytest.fixture(scope="module")
def joined(tmp_path_factory):
    with Machine(tmp_path_factory.mktemp("misread")) as machine:
        for case in CASES:
            for path in filter(lambda each: each.is_file(), (home := needs.fault_home(case)).rglob("*")):
                target = machine.home / own(case, str(path.relative_to(home)))
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_text(own(case, path.read_text()))
        machine.report, machine.listed = machine.sync(), machine.sessions()
        yield machine


def session_of(case, number=1):
    return own(
        case,
        f"0000000{number}-1111-4111-8111-00000000000{number}"
        if "claude" in case
        else "01a20001-1111-7111-8111-000000000001",
    )


def said(machine, session):
    return [(each["role"], each["text"]) for each in machine.json("show", session)["messages"]]


def test_titles_are_what_the_person_asked_for(joined):
    expected = {
        session_of("claude-bare-command-title"): "/nightly-audit",
        session_of("claude-channel-prompt"): "Move the walrus backup to Sunday night",
        session_of("claude-teammate-as-user", 2): "Write tests for the otter parser",
        session_of("codex-ide-title"): "Round the total to cents",
        session_of("codex-renamed-title"): "Puffin billing rewrite",
        session_of("codex-undone-turn-unmarked"): "Add a voucher field",
    }
    assert {id: joined.listed[id]["title"] for id in expected} == expected


@pytest.mark.parametrize(
    ("query", "roles"),
    [
        ('"nightly-audit"', ["user"]),
        ('"walrus backup"', ["user"]),
        ("idle_notification", ["event"]),
        ("otter", ["agent"]),
        ("heron", []),
        ("puffin", ["summary"]),
    ],
)
def test_words_are_found_under_the_role_of_whoever_said_them(joined, query, roles):
    assert [hit["role"] for hit in joined.hits(query)] == roles


def test_housekeeping_is_not_unread_and_a_changed_format_is(joined, machine):
    assert not any(joined.report["unread"].values())
    copy_tree(needs.fault_home("health-blind-to-new-format"), machine.home)
    report = machine.sync(code=None)
    assert (report["health"], report["unread"]["unknown_records"]) == ("failing", 30)


def test_rows_that_compaction_writes_again_are_shown_once(joined):
    assert [role for role, _ in said(joined, session_of("claude-compact-replay"))] == [
        "user",
        "assistant",
        "summary",
        *["user", "assistant"] * 2,
    ]


def test_an_undone_turn_is_marked_wherever_it_is_shown(joined):
    messages = joined.json("show", session_of("codex-undone-turn-unmarked"))["messages"]
    assert [each.get("undone", False) for each in messages] == [True, True, False, False]
    assert [[hit.get("undone") for hit in joined.hits(word)] for word in ("coupon", "voucher")] == [[True], [None]]


def test_runs_leave_room_for_the_person(joined):
    assert session_of("runs-crowd-out-people") in joined.found_in("walrus cache")


def test_a_session_in_several_files_is_one_conversation_and_is_restored_whole(joined):
    turns = joined.json("outline", "01a2d78a")["turns"]
    assert [(each["prompt"], each["undone"]) for each in turns] == [
        ("Design the okapi schema", False),
        ("Index it by date", True),
        ("Index it by customer", False),
    ]
    [about] = joined.json("sessions", "--session", "01a2d78a")["sessions"]
    assert (about["branches"], about["turns"], about["tokens"]) == (1, 2, 330)
    for session, files in (
        ("01a2d78a", ".codex/**/*01a2d78a*"),
        (session_of("claude-workflow-files"), ".claude/**/*wf_1.js"),
    ):
        before = {path: path.read_bytes() for path in joined.home.glob(files)}
        for path in before:
            path.unlink()
        assert joined.json("restore", session, "--cwd", joined.home)["remarks"] == []
        assert sorted(path.read_bytes() for path in joined.home.glob(files)) == sorted(before.values()) != []
    assert len(list(joined.home.glob(".codex/**/*_01a2d78a-af97-7fb2-98cb-95df565ee715.jsonl"))) == 1


@pytest.mark.parametrize("order", [["00000001"], ["--before", "2026-12-25"]])
def test_what_codex_imported_gives_way_to_its_source_and_goes_with_it(machine, order):
    copy_tree(needs.fault_home("codex-imported-claude"), machine.home)
    assert [(hit["client"], hit["when"][:10]) for hit in machine.hits("tapir")] == [("claude", "2026-12-20")] * 2
    assert [each["id"][:8] for each in machine.json("forget", *order, "--yes")["listed"]["blanked"]] == ["01a2d78a"]
    assert traces(machine.state, "tapir") == []


def test_a_name_from_codexs_list_is_left_out_and_forgotten_with_its_session(machine):
    copy_tree(needs.fault_home("codex-renamed-title"), machine.home)
    machine.ctl("exclude", "/home/dev/shop")
    machine.sync()
    assert traces(machine.state, "Puffin") == []
    machine.ctl("exclude", "--undo", "/home/dev/shop")
    machine.sync()
    with (names := machine.home / ".codex/session_index.jsonl").open("a") as file:
        file.write(names.read_text().replace("Puffin", "Gannet").replace("10:01", "10:02"))
    machine.sync()
    assert [each["title"] for each in machine.sessions().values()] == ["Gannet billing rewrite"]
    machine.ctl("forget", "01a20001", "--yes")
    shutil.copy(names, machine.home / "names")
    (machine.home / "names").rename(names)
    machine.sync()
    assert traces(machine.state, "Puffin") == traces(machine.state, "Gannet") == []
