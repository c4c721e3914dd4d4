"""What holds for every registered client, shown on its sample."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from mmwd.capture.roots import named_roots
from mmwd.clients import CLIENTS
from tests.clients.sample import CONVERSATION, NOT_INDEXED, NOT_STORED, SAMPLED, SECRET, install_sample
from tests.rig.machine import Machine, traces

each_client = pytest.mark.parametrize("client", SAMPLED)


def install(machine, client):
    folder = machine.home / SAMPLED[client].default_folder
    install_sample(client, folder, machine.project(client))
    return folder


def files_in(folder):
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.rglob("*") if path.is_file()}


def by_client(machine):
    return {about["client"]: session for session, about in machine.sessions().items()}


@pytest.fixture(scope="module")
def captured(tmp_path_factory):
    with Machine(tmp_path_factory.mktemp("samples")) as machine:
        machine.before = {client: files_in(install(machine, client)) for client in SAMPLED}
        machine.report = machine.sync()
        machine.ids = by_client(machine)
        yield machine


def test_every_client_has_a_sample_that_is_read_whole_and_kept_without_secrets(captured):
    assert {name for name, client in CLIENTS.items() if client.is_restorable} <= SAMPLED.keys() == captured.ids.keys()
    assert not any(captured.report["unread"].values())
    assert traces(captured.state, SECRET[4:]) == traces(captured.state, NOT_STORED) == []
    assert captured.hits(NOT_INDEXED) == []


@each_client
def test_the_conversation_is_shown_in_order_and_each_message_is_one_hit(captured, client):
    shown = captured.json("show", captured.ids[client])["messages"]
    assert [(each["role"], each["text"]) for each in shown] == CONVERSATION
    hits = captured.hits("walrus ponder lifetime pelican seconds", "--client", client)
    assert sorted(hit["id"] for hit in hits) == sorted(each["id"] for each in shown)
    assert {(hit["project"], hit["when"][:10]) for hit in hits} == {(str(captured.project(client)), "2026-05-04")}


@each_client
def test_the_files_are_only_read(captured, client):
    assert files_in(captured.home / SAMPLED[client].default_folder) == captured.before[client]


@each_client
def test_a_variable_moves_the_folder(client):
    [folder] = [root.folder for root in named_roots({SAMPLED[client].variable: "/moved"}) if root.client == client]
    assert Path(folder) == Path("/moved", SAMPLED[client].below_variable)


def test_a_deleted_session_is_restored_for_another_checkout(machine):
    folders = {client: install(machine, client) for client in SAMPLED}
    machine.sync()
    for client, session in by_client(machine).items():
        if not SAMPLED[client].is_restorable:
            continue
        shutil.rmtree(folders[client])
        restored = machine.json("restore", session, "--cwd", machine.project("other"))
        assert session in restored["command"]
        file, *_ = map(Path, restored["files"])
        assert file.is_relative_to(folders[client])
        assert all(text in file.read_text() for _, text in CONVERSATION)
        assert machine.json("restore", session, "--cwd", machine.project("other"))["files"] == restored["files"]
    assert [about["branches"] for about in machine.sessions().values()] == [1] * len(SAMPLED)
    assert len(machine.hits("walrus")) == len(SAMPLED)


def test_exclusion_holds_until_it_is_lifted_and_forgetting_for_ever(machine):
    project = machine.project()
    folders = {name: machine.home / client.default_folder for name, client in SAMPLED.items()}

    def install_all():
        for client, folder in folders.items():
            install_sample(client, folder, project)

    (project / ".mmwignore").touch()
    install_all()
    assert machine.sync()["sessions"] == 0
    assert traces(machine.state, "walrus") == []
    (project / ".mmwignore").unlink()
    machine.ctl("exclude", "--undo", project)
    assert machine.sync()["sessions"] == len(SAMPLED)
    machine.ctl("forget", *machine.sessions(), "--yes")
    for folder in folders.values():
        shutil.rmtree(folder)
    machine.sync()
    install_all()
    assert machine.sync()["sessions"] == 0
    assert traces(machine.state, "walrus") == []


def test_consent_covers_only_the_clients_that_it_named_and_no_credential_reaches_the_hub(machine, hub):
    first, *later = SAMPLED
    machine.login(hub)
    for clients in ([first], later):
        for client in clients:
            install(machine, client)
        machine.sync(code=None)
        assert [traces(hub.data, str(machine.project(client))) for client in clients] == [[]] * len(clients)
        shown = machine.consent()
        machine.sync()
        for client in clients:
            assert f"  {SAMPLED[client].title}: 1 session in" in shown
            assert traces(hub.data, str(machine.project(client)))
    assert traces(hub.data, NOT_STORED) == traces(hub.data, SECRET[4:]) == []


def test_the_shim_hands_on_every_variable_that_moves_a_folder():
    names = {name for client in SAMPLED.values() for name in (client.variable, *client.other_variables) if name}
    program = "from mmwd.launch.dial import _folders; print(*_folders())"
    shown = subprocess.check_output([sys.executable, "-c", program], env=dict.fromkeys(names, "/moved"), text=True)
    assert set(shown.split()) == names


def test_no_adapter_is_imported_before_it_is_asked_for():
    program = "import sys, mmwd.cli.ctl, mmwd.memory.memory; print(*sys.modules)"
    assert "mmwd.clients.adapters" not in subprocess.check_output([sys.executable, "-c", program], text=True)
