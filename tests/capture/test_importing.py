"""Reading many sessions in one go, as `mmwctl import` does."""

import os
import shutil
from contextlib import closing

from mmwd.capture.exclusion import Exclusions
from mmwd.capture.read.batch import capture_all
from mmwd.capture.read.tail import Tailer
from mmwd.capture.roots import Root, walk
from mmwd.daemon.storage import open_store
from mmwd.files import private_folder
from mmwd.paths import StateFolder
from tests.clients.sample import CONVERSATION, NOT_STORED, SAMPLED, SECRET
from tests.clients.test_contract import by_client, files_in, install
from tests.rig.editors import VsCodeChat, request
from tests.rig.machine import traces
from tests.rig.transcripts import Claude, Codex


def test_an_old_home_is_read_once_and_masked_and_its_exports_go_on_to_a_third_machine(machines):
    old, laptop, third = machines("old"), machines("laptop"), machines("third")
    for client in SAMPLED:
        install(old, client)
    before = files_in(old.home)
    for _ in range(2):
        assert laptop.json("import", old.home)["sessions"] == len(SAMPLED)
    assert files_in(old.home) == before
    assert traces(laptop.state, SECRET[4:]) == traces(laptop.state, NOT_STORED) == []
    Claude(old).user("afterwards")
    assert laptop.sync()["sessions"] == len(SAMPLED)
    shutil.rmtree(old.home)

    for client, session in by_client(laptop).items():
        exported = laptop.export(session)
        (third.home / "session.jsonl").write_bytes(exported)
        assert third.json("import", "session.jsonl")["sessions"] == 1
        assert (by_client(third)[client], third.export(session)) == (session, exported)
        assert [(each["role"], each["text"]) for each in third.json("show", session)["messages"]] == CONVERSATION
    assert len(laptop.hits("walrus")) == len(third.hits("walrus")) == len(SAMPLED)


def test_an_import_needs_consent_which_can_be_given_when_the_folder_is_gone(machines, hub):
    old, laptop = machines("old"), machines("laptop")
    own = Claude(laptop).user("hello")
    laptop.join(hub)
    Claude(old).user("importedword")
    Claude(old, session=own.id).write(own.bytes()).user("continuedword")
    assert "mmwctl consent" in laptop.ctl("import", old.home / ".claude").stdout
    shutil.rmtree(old.home)
    laptop.ctl("stop")
    status = laptop.sync()
    assert status["last_cycle"]["state"] == "ok"
    assert status["not_covered_by_consent"] == [{"client": "claude", "folder": str(old.home / ".claude")}]
    assert traces(hub.data, "importedword") == traces(hub.data, "continuedword") == []
    assert str(old.home / ".claude") in laptop.consent()
    assert laptop.sync()["held_back"] == {}
    assert traces(hub.data, "importedword")


def test_what_is_excluded_forgotten_or_unreadable_is_left_out_and_named(machines):
    old, laptop = machines("old"), machines("laptop")
    kept, forgotten = Codex(old).user("keptword"), Codex(old).user("forgottenword")
    Codex(old, "/gone/private").user("privateword")
    laptop.ctl("exclude", "/gone/private")
    laptop.ctl("import", forgotten.path)
    laptop.ctl("forget", forgotten.id, "--yes")
    (kept.path.parent / "broken.jsonl.zst").write_bytes(b"not zstd")
    backup = (old.home / ".codex").rename(old.home / "backup")
    report = laptop.json("import", backup, "--client", " CODEX ", code=1)
    assert (report["sessions"], report["excluded"], report["forgotten"], len(report["unreadable"])) == (1, 1, 1, 1)
    assert traces(laptop.state, "privateword") == traces(laptop.state, "forgottenword") == []


def test_other_things_are_refused(machine):
    (machine.home / "elsewhere/projects/shop/docs").mkdir(parents=True)
    (machine.home / "elsewhere/projects/shop/docs/plan.md").write_text("no session")
    assert "--client" in machine.ctl("import", "elsewhere", code=1).stderr
    assert "codex" in machine.ctl("import", "elsewhere", "--client", "emacs", code=2).stderr
    (machine.home / "agent.jsonl").write_bytes(Claude(machine).said("user", "a task", isSidechain=True))
    for path in ("agent.jsonl", "elsewhere/projects/shop/docs/plan.md"):
        assert "main transcript" in machine.ctl("import", path, code=1).stderr
    (machine.home / "caf\udce9").mkdir()
    assert "UTF-8" in machine.ctl("import", "caf\udce9", code=2).stderr
    assert machine.sync()["archived_bytes"] == 0


def test_an_exclusion_holds_for_the_rest_of_a_round_that_is_under_way(machine):
    private = Claude(machine, machine.project("private")).user("privateword")
    os.utime(private.path, (10**9, 10**9))  # The oldest is read last.
    public = Claude(machine).user("hello")
    state, [tree] = StateFolder(private_folder(machine.state)), Root("claude", str(machine.home / ".claude")).trees()
    store = open_store(state)
    with closing(store.db):
        tailer = Tailer(store, "device", Exclusions(state.exclusions, store))
        capture_all(tailer, list(walk(tree, tree.folder)), lambda *_: machine.ctl("exclude", private.cwd))
        assert [each.session for each in store.archive.sessions()] == [public.id]


def test_a_folder_on_the_way_to_a_clients_own_is_taken(machines):
    old, laptop = machines("old"), machines("laptop")
    install(old, "pi")
    VsCodeChat(old.home, old.project(), request("Hello"))
    assert [laptop.json("import", old.home / each)["sessions"] for each in (".pi", ".config/Code")] == [1, 1]
