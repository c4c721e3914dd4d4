"""History follows a project under all its names, and goes nowhere else."""

import shutil

import pytest

from tests.rig import needs
from tests.rig.machine import copy_tree
from tests.rig.transcripts import Claude, Codex

SHOP, STORE = "https://git.example.com/dev/shop", "git@git.example.com:dev/store.git"


def seen_from(machine, folder, word="walrus"):
    with machine.shim(folder) as shim:
        answer = shim.call("search", query=word, limit=50)
    return {session for session in machine.sessions() if session in answer}


def projects(machine):
    return {each["project"]: each for each in machine.json("projects")["projects"]}


def test_history_follows_a_new_remote_a_rename_a_link_and_a_removed_worktree(machine):
    folder, stranger = machine.project("shop", ""), Claude(machine, machine.project("other", "")).user("walrus")
    link, worktree = machine.home / "link", machine.worktree(folder, machine.home / "trees/fix")
    link.symlink_to(folder)
    own = {Claude(machine, each).user("walrus").id for each in (folder, link, worktree, folder / "api")}
    machine.sync()
    shutil.rmtree(worktree)
    folder = folder.rename(machine.home / "work/renamed")
    assert seen_from(machine, folder) == own
    for remote in (SHOP, STORE):
        machine.project("renamed", remote)
        assert seen_from(machine, folder) == own
        own.add(Claude(machine, folder).user("walrus").id)
        machine.sync()
    assert seen_from(machine, machine.project("second-clone", STORE)) == own
    assert seen_from(machine, stranger.cwd) == {stranger.id}
    assert set(machine.found_in("walrus", "--project", "shop")) == own
    listed = projects(machine)
    assert listed.keys() == {"git.example.com/dev/store", stranger.cwd}
    assert {"git.example.com/dev/shop", str(folder), str(machine.project("shop"))} <= set(
        listed["git.example.com/dev/store"]["names"]
    )


def test_a_first_remote_and_a_persons_choices_reach_another_machine(machines, hub):
    laptop, desktop = machines("laptop"), machines("desktop")
    early, other = (Claude(laptop, laptop.project(name, "")).user("walrus") for name in ("shop", "other"))
    laptop.join(hub)
    laptop.project("shop", SHOP)
    laptop.sync()
    desktop.login(hub)
    desktop.sync()
    clone = desktop.project("clone", SHOP)
    assert seen_from(desktop, clone) == {early.id}
    laptop.ctl("projects", "merge", "shop", other.cwd)
    laptop.ctl("projects", "rename", "other", " The shop ")
    for each in (laptop, desktop):
        each.sync()
    assert (seen_from(desktop, clone), list(projects(desktop))) == ({early.id, other.id}, ["The shop"])
    desktop.ctl("projects", "split", other.cwd)
    for each in (desktop, laptop):
        each.sync()
    assert seen_from(laptop, early.cwd) == {early.id}
    assert "nothing would be left" in laptop.ctl("projects", "split", other.cwd, code=2).stderr
    assert "There is no project" in laptop.ctl("projects", "merge", "shop", "nothing", code=1).stderr


@pytest.mark.parametrize("remotes", [("", ""), (SHOP, STORE)])
def test_a_folder_that_was_deleted_and_used_again_is_another_project(machine, remotes):
    Claude(machine, machine.project("scratch", remotes[0])).user("walrus")
    machine.sync()
    shutil.rmtree(machine.project("scratch"))
    later = Claude(machine, machine.project("scratch", remotes[1])).user("walrus")
    assert seen_from(machine, later.cwd) == {later.id}


def test_two_projects_that_began_from_one_template_are_two(machine):
    sessions = {
        name: Claude(machine, machine.project(name, "https://example.com/template")).user("walrus") for name in "ab"
    }
    machine.sync()
    for name in sessions:
        machine.project(name, f"https://example.com/{name}")
    machine.sync()
    assert [seen_from(machine, each.cwd) for each in sessions.values()] == [{each.id} for each in sessions.values()]


def test_a_remote_that_a_transcript_states_is_a_former_name_of_the_same_folder(machine):
    folder = machine.project("shop", STORE)
    session = Codex(machine, folder, git={"repository_url": SHOP}).user("walrus")
    assert (seen_from(machine, folder), list(projects(machine))) == ({session.id}, ["git.example.com/dev/store"])


def test_a_session_belongs_to_a_project_that_it_enters_later(machine):
    session, ledger = Claude(machine).user("walrus"), machine.project("ledger", SHOP)
    assert seen_from(machine, ledger) == set()
    session.cwd = str(ledger)
    session.user("went there")
    assert seen_from(machine, ledger) == seen_from(machine, machine.project()) == {session.id}


def test_a_model_is_told_that_another_project_is_out_of_scope(machine):
    Claude(machine, machine.project("ledger")).user("walrus")
    shim = machine.shim()
    for project in ("ledger", "no-such-project"):
        for answer in (shim.call("search", query="walrus", project=project), shim.call("recent", project=project)):
            assert ("out of scope" in answer, "--scope all" in answer) == (True, True)
    assert "out of scope" not in shim.call("search", query="walrus", project="shop")


@pytest.mark.parametrize(
    ("home", "word", "project", "hits"),
    [
        ("deleted-worktree-project", "vole", "/home/dev/shop", 4),
        ("claude-cd-project", "ibex", "ledger", 2),
        ("windows-cwd", "gecko", "shop", 2),
    ],
)
def test_folders_that_are_not_on_this_disk(machine, home, word, project, hits):
    copy_tree(needs.fault_home(home), machine.home)
    assert machine.sync()["unread"]["unknown_records"] == 0
    found = machine.hits(word, "--project", project)
    assert (len(found), len({hit["project"] for hit in found})) == (hits, 1)
    assert found[0]["project"].endswith(project)


def test_real_homes_have_one_project_for_each_repository(machine):
    for name in ("real-home", "client-homes/claude", "client-homes/codex", "client-homes/gemini"):
        copy_tree(needs.shared_data(name), machine.home)
    machine.sync()
    assert [name for name in sorted(projects(machine)) if "irrlicht" in name or "shop" in name] == [
        "git.example.com/dev/shop",
        "github.com/ingo-eichhorst/irrlicht",
    ]
