import contextlib
import os
import sqlite3

import pytest

from tests.rig import needs
from tests.rig.machine import eventually, is_alive
from tests.rig.transcripts import Claude


@pytest.fixture
def model():
    needs.that(os.environ.get("MMWD_TEST_MODEL"), "an embedding model in MMWD_TEST_MODEL; see .ci/needs/semantic.sh")
    return os.environ["MMWD_TEST_MODEL"]


def count_vectors(machine):
    with contextlib.closing(sqlite3.connect(machine.state / "semantic/vectors.db")) as db:
        return db.execute("SELECT count(*) FROM vectors").fetchone()[0]


def test_meaning_finds_what_words_do_not_within_the_scope_and_until_forgotten(machine, model):
    query = "automobile won't turn on"
    own = Claude(machine).user("My car refuses to start in the morning").tool("ls", "The car refuses to start")
    other = Claude(machine, machine.project("other")).user("The car engine fails to start")
    Claude(machine).user("Bake the bread for forty minutes")
    assert machine.hits(query) == []
    machine.ctl("semantic", "on", model)
    machine.ctl("semantic", "wait")
    assert set(eventually(lambda: machine.found_in(query))) == {own.id, other.id}
    shim = machine.shim()
    eventually(lambda: own.id in shim.call("search", query=query))
    assert other.id not in shim.call("search", query=query)
    assert machine.hits("xqzvw plmokn") == []

    note = machine.json("remember", "Invoices are paid late by customers")["id"]
    eventually(lambda: [hit["id"] for hit in machine.hits("overdue bills")] == [note])
    machine.ctl("forget", own.id, "--yes")
    eventually(lambda: count_vectors(machine) == 3)

    [worker] = machine.daemon().children()
    worker.suspend()
    assert len(machine.hits("bread")) == 1
    machine.ctl("semantic", "off")
    eventually(lambda: not is_alive(worker))
    assert (machine.hits(query), (machine.state / "semantic").exists()) == ([], False)


def test_a_folder_without_a_model_is_refused(machine, tmp_path):
    assert "holds no model" in machine.ctl("semantic", "on", tmp_path, code=1).stderr
    for name in ("model.onnx", "tokenizer.json"):
        (tmp_path / name).write_text("junk")
    assert "not a sentence embedding model" in machine.ctl("semantic", "on", tmp_path, code=1).stderr
    assert not (machine.state / "semantic").exists()


def test_no_library_writes_outside_the_state_folder(machine, model):
    """onnxruntime would keep a device id for its telemetry under ~/.cache."""
    Claude(machine).user("My car refuses to start in the morning")
    machine.ctl("semantic", "on", model)
    machine.ctl("semantic", "wait")
    assert {each.name for each in machine.home.iterdir()} == {".claude", ".mmw", "work"}
