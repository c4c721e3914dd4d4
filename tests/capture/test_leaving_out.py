"""What was left out stays out until a person lets it in."""

import shutil
import subprocess
import unicodedata

from tests.rig import needs
from tests.rig.machine import copy_tree, traces
from tests.rig.transcripts import Claude, Codex


def memory_file(machine, folder, text):
    path = Claude(machine, folder).path.parent / "memory/MEMORY.md"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def test_no_change_on_the_disk_lets_a_project_in(machine, hub):
    names = ("listed", "moved", "deleted", "unmarked")
    listed, moved, deleted, unmarked = (machine.project(name, "") for name in names)
    link, worktree = machine.home / "link", machine.worktree(listed, machine.home / "trees/fix")
    link.symlink_to(listed)
    machine.ctl("exclude", listed)
    for folder, how in ((moved, ""), (deleted, "local"), (unmarked, "")):
        (folder / ".mmwignore").write_text(how)
    sessions = [Claude(machine, each).user("privateword") for each in (link, worktree, moved, deleted, unmarked)]
    public = Claude(machine).user("hello")
    machine.join(hub)
    link.unlink()
    for gone in (worktree, deleted):
        shutil.rmtree(gone)
    (unmarked / ".mmwignore").unlink()
    for folder in (moved, listed):
        Codex(machine, folder.rename(folder.with_name(f"{folder.name}-now")) / "src").user("privateword")
    # The client moves a transcript, too.
    sessions[1].path = sessions[1].path.rename(public.path.with_name(sessions[1].path.name))
    for session in sessions:
        session.user("privateword again")
    machine.ctl("stop")
    status = machine.sync()
    assert [traces(hub.data, word) for word in ("privateword", *(f"work/{name}" for name in names))] == [[]] * 5
    assert (machine.sessions().keys(), status["still_left_out"]) == ({public.id, sessions[3].id}, [str(unmarked)])

    assert "Delete that file" in machine.ctl("exclude", "--undo", f"{moved}-now", code=1).stderr
    machine.ctl("exclude", "--undo", f"{listed}-now")
    assert machine.sync()["sessions"] == 5
    assert traces(hub.data, "privateword again")


def test_notes_and_memory_files_stay_with_their_project(machine, hub):
    local, excluded, ignored = (
        machine.project(name, f"https://example.com/{name}") for name in ("diary", "payroll", "my_app.v2")
    )
    machine.ctl("exclude", "--local", local)
    machine.ctl("exclude", excluded)
    (ignored / ".mmwignore").touch()
    memory_file(machine, ignored, "memoryword")  # Its transcripts are gone, as the client deletes them.
    Claude(machine).user("hello")
    machine.join(hub)
    elsewhere = machine.shim()
    for folder in (local, excluded, ignored):
        with machine.shim(folder) as shim:
            note = shim.call("remember", content="noteword", fact_key="k", source_id="f", source_hash="1").split()[2][
                :-1
            ]
            shim.call("validate_memory", source_id="f", current_source_hash="2")
            assert shim.call("search", query="noteword").count("noteword") == 1
        assert "There is no" in elsewhere.call("read", id=note, is_error=True)
    status = machine.sync()
    assert (status["last_cycle"]["state"], status["backlog"]["upload_notes"]) == ("ok", 0)
    assert [traces(hub.data, word) for word in ("noteword", "memoryword", "diary", "payroll", "my_app", note)] == [
        []
    ] * 6
    assert traces(machine.state, "memoryword") == []
    assert "noteword" not in elsewhere.call("search", query="noteword")
    machine.ctl("exclude", "--undo", local)
    machine.sync()
    assert hub.client().text("search", query="noteword").count("noteword") == 1


def test_a_folder_is_known_under_any_spelling_that_the_disk_takes(machine, cleanup):
    """A bind mount stands for a disk that ignores case."""
    real, typed = machine.project("Code/Client"), machine.project("code/client")
    needs.that(
        subprocess.run(["mount", "--bind", real, typed], capture_output=True).returncode == 0, "the right to mount"
    )
    cleanup.callback(subprocess.run, ["umount", "--lazy", typed], check=True)
    composed = machine.home / "gone/café"
    for folder in (typed, unicodedata.normalize("NFD", str(composed)), r"c:\users\DEV\Shop"):
        machine.ctl("exclude", folder)
    for folder in (real / "src", composed, r"C:\Users\dev\shop\api"):
        Claude(machine, folder).user("privateword")
    assert (machine.sync()["sessions"], traces(machine.state, "privateword")) == (0, [])
    assert "is no folder" in machine.ctl("exclude", r"Users\dev\shop", code=2).stderr


def test_a_project_is_left_out_by_its_name(machine):
    remote = "https://example.com/payroll"
    first = Claude(machine, machine.project("one", remote)).user("hello")
    assert "no folder" in machine.ctl("exclude", "payroll", code=1).stderr
    machine.sync()
    machine.ctl("exclude", "payroll")
    Claude(machine, machine.project("two", remote)).user("privateword")
    assert (machine.sync()["sessions"], machine.json("exclude")["folders"]) == (1, {"example.com/payroll": "excluded"})
    assert machine.json("forget", "--project", "payroll", "--yes")["sessions"] == [first.id]
    machine.ctl("exclude", "--undo", "example.com/payroll")
    assert (machine.sync()["sessions"], traces(machine.state, "privateword")) == (0, [])


def test_a_state_folder_from_before_a_restriction_needs_consent_again(machine, hub, tmp_path):
    Claude(machine).user("hello")
    machine.join(hub)
    for number, restriction in enumerate([("revoke",), ("exclude", machine.project("private"))]):
        machine.ctl("stop")
        (machine.state / "mmwd.sock").unlink()
        copy_tree(machine.state, tmp_path / f"backup{number}")
        machine.ctl(*restriction)
        Claude(machine, machine.project("private")).user(f"privateword{number}")
        shutil.rmtree(machine.state)
        copy_tree(tmp_path / f"backup{number}", machine.state)
        assert machine.sync()["last_cycle"]["state"] == "consent_required"
        assert traces(hub.data, f"privateword{number}") == []
        machine.consent()
        assert machine.sync()["last_cycle"]["state"] == "ok"
