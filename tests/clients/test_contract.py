"""What holds for every registered client, shown on its sample."""

import shutil
from pathlib import Path

import pytest

from mmwd.capture.roots import named_roots
from mmwd.clients import CLIENTS
from tests.clients.sample import CONVERSATION, NOT_INDEXED, NOT_STORED, SAMPLES, SECRET, install_sample
from tests.rig.machine import Machine, traces

each_client = pytest.mark.parametrize("client", CLIENTS)


def install(machine, client):
    folder = machine.home / CLIENTS[client].default_folder
    install_sample(client, folder, machine.project(client))
    return folder


def files_in(folder):
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.rglob("*") if path.is_file()}


def by_client(machine):
    return {about["client"]: session for session, about in machine.sessions().items()}


@pytest.fixture(scope="module")
def captured(tmp_path_factory):
    with Machine(tmp_path_factory.mktemp("samples")) as machine:
        machine.before = {client: files_in(install(machine, client)) for client in CLIENTS}
        machine.report = machine.sync()
        machine.ids = by_client(machine)
        yield machine


def test_every_client_has_a_sample_that_is_read_whole_and_kept_without_secrets(captured):
    assert {path.name for path in SAMPLES.iterdir()} == CLIENTS.keys() == captured.ids.keys()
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
    assert files_in(captured.home / CLIENTS[client].default_folder) == captured.before[client]


@each_client
def test_a_variable_moves_the_folder(client):
    [folder] = [root.folder for root in named_roots({CLIENTS[client].variable: "/moved"}) if root.client == client]
    assert Path(folder) == Path("/moved", CLIENTS[client].below_variable)


def test_a_deleted_session_is_restored_for_another_checkout(machine):
    folders = {client: install(machine, client) for client in CLIENTS}
    machine.sync()
    for client, session in by_client(machine).items():
        shutil.rmtree(folders[client])
        restored = machine.json("restore", session, "--cwd", machine.project("other"))
        assert session in restored["command"]
        [file] = map(Path, restored["files"])
        assert file.is_relative_to(folders[client])
        assert all(text in file.read_text() for _, text in CONVERSATION)
        assert machine.json("restore", session, "--cwd", machine.project("other"))["files"] == restored["files"]
    assert [about["branches"] for about in machine.sessions().values()] == [1] * len(CLIENTS)
    assert len(machine.hits("walrus")) == len(CLIENTS)


def test_exclusion_holds_until_it_is_lifted_and_forgetting_for_ever(machine):
    for client in CLIENTS:
        (machine.project(client) / ".mmwignore").touch()
        install(machine, client)
    assert machine.sync()["sessions"] == 0
    assert traces(machine.state, "walrus") == []
    for client in CLIENTS:
        (machine.project(client) / ".mmwignore").unlink()
        machine.ctl("exclude", "--undo", machine.project(client))
    assert machine.sync()["sessions"] == len(CLIENTS)
    for client, session in by_client(machine).items():
        machine.ctl("forget", session, "--yes")
        shutil.rmtree(machine.home / CLIENTS[client].default_folder)
        machine.sync()
        install(machine, client)
    assert machine.sync()["sessions"] == 0
    assert traces(machine.state, "walrus") == []


def test_consent_covers_only_the_clients_that_it_named(machine, hub):
    machine.login(hub)
    for client, about in CLIENTS.items():
        install(machine, client)
        machine.sync(code=None)
        assert traces(hub.data, str(machine.project(client))) == []
        assert about.title in machine.consent()
        machine.sync()
        assert traces(hub.data, str(machine.project(client)))
