"""A copy is no second hit and no second count, and exclusion and forgetting follow its mark."""

import json
from pathlib import Path

import pytest

from tests.rig.machine import traces
from tests.rig.transcripts import Claude, Codex, Gemini


def copy(machine, source, client, *options):
    """Gives a transcript to go on writing to."""
    restored = machine.json("restore", source.id, "--in", client, *options)
    made = object.__new__({"claude": Claude, "codex": Codex, "gemini": Gemini}[client])
    made.path, made.id, made.cwd, made.days_ago = Path(restored["files"][0]), restored["session"], restored["folder"], 0
    return made


def test_a_chain_of_copies_counts_once_and_loses_only_what_is_forgotten(machine, hub):
    first = Claude(machine).user("Count the ocelotword").edit("ocelotword.py", "a", "b").reply("Saw ocelotword.", 70)
    second = copy(machine, first, "codex").user("Count the tapirword").assistant("Saw tapirword.")
    third = copy(machine, second, "gemini").user("Count the ibisword").assistant("Saw ibisword.")
    back = copy(machine, third, "claude")
    fork = back.fork(machine).user("Count the heronword")
    text = back.bytes().decode()
    assert (text.count("copied history ends"), "- ocelotword.py (edited)" in text) == (1, True)
    machine.join(hub)
    for word, owner in (("ocelotword", first), ("tapirword", second), ("ibisword", third)):
        assert set(machine.found_in(word)) == {owner.id}
    assert machine.json("stats")["total"]["tokens"] == 70
    assert [each["session"] for each in machine.json("blame", "ocelotword.py")["changes"]] == [first.id]
    preview = machine.ctl("forget", first.id, "--dry-run").stdout
    assert all(each.id in preview for each in (second, third, back, fork))

    machine.ctl("forget", first.id, "--yes")
    # The clients still have it, and so do their later summaries, also in a fork that names only the copy.
    second.write(second.record("compacted", message="We counted the ocelotword."))
    side = Codex(machine, forked_from_id=second.id).user("Count the egretword")
    side.write(side.record("compacted", message="First the ocelotword."))
    third.user("<state_snapshot>The ocelotword was counted</state_snapshot>").user("Count the ocelotword")
    third.write({"$patch": {"removeIds": []}}).user("Count the storkword")
    machine.sync()
    assert traces(machine.state, "ocelotword") == []
    hub.await_erasure("ocelotword")
    assert [len(set(machine.found_in(f"{word}word"))) for word in ("tapir", "ibis", "heron", "egret", "stork")] == [
        1
    ] * 5
    assert b"Saw tapirword" in machine.export(back.id)
    assert b"ocelotword" not in copy(machine, second, "claude").bytes()


def test_a_copy_of_what_was_said_after_forgetting_stays(machine):
    source = Claude(machine).user("Count the ocelotword").assistant("Saw ocelotword.")
    machine.sync()
    machine.ctl("forget", "--project", machine.project(), "--yes")
    made = copy(machine, source.user("Count the tapirword").assistant("Saw tapirword."), "codex")
    machine.sync()
    assert (b"Saw tapirword" in machine.export(made.id), b"ocelotword" in made.bytes()) == (True, False)


@pytest.mark.parametrize("is_state_lost", [False, True])
def test_a_copy_in_another_folder_is_left_out_with_its_source(machine, hub, is_state_lost):
    private, public = machine.project("private"), machine.project("public")
    source = Claude(machine, cwd=private).user("Count the ocelotword").assistant("Saw ocelotword.")
    Claude(machine, cwd=public).user("Count the heronword")
    copies = [copy(machine, source, client, "--cwd", public).user("More tapirword") for client in ("codex", "gemini")]
    (private / ".mmwignore").write_text("local")
    if is_state_lost:
        machine.kill()
        machine.state.rename(machine.home / "lost")
        source.path.unlink()
    machine.join(hub)
    assert set(machine.found_in("tapirword")) == {each.id for each in copies}
    assert [bool(traces(hub.data, word)) for word in ("heronword", "ocelotword", "tapirword")] == [True, False, False]
    assert {machine.sessions()[each.id]["folder"] for each in copies} == {str(public)}


def test_an_argument_that_looks_like_a_mark_is_none(machine):
    mark = json.loads(copy(machine, Claude(machine).user("Hello").assistant("Hi."), "gemini").bytes().splitlines()[1])
    other = Claude(machine).user("Go").call("Other", {"mmwdCopy": mark["mmwdCopy"], "words": "ocelotword"})
    assert (machine.found_in("ocelotword"), machine.sessions()[other.id]["parent"]) == ([other.id], "")
