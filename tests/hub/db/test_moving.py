"""From SQLite to PostgreSQL, from one format to the next, and back from a backup."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from mmwd.errors import MmwdError
from mmwd.hub.db.postgres import Postgres
from mmwd.hub.db.storage import SCHEMAS
from mmwd.memory.store.sql.sqlite import Sqlite
from tests.hub.db.test_together import remember
from tests.hub.signin.people import App, Person
from tests.rig.transcripts import Claude


def everything(hub, tables):
    with hub.open_database() as db:
        return {table: sorted(map(repr, db.rows(f"SELECT * FROM {table}"))) for table in tables if table != "audit"}


def test_a_hub_moves_to_postgresql_and_its_devices_notice_nothing(hub, proxy, machine, postgres_server, cleanup):
    session = Claude(machine).user("before the move " * 5000)
    machine.join(hub, url=proxy.url)
    machine.ctl("remember", "a NUL \\u0000 and ёжик")
    machine.sync()
    hub.client(hub.add_key("shop", "--service"), "ann").add({"text": "I moved to Oslo yesterday."})
    app = App(cleanup.enter_context(Person(hub, "ann")).join())
    tokens, url = app.connect(), postgres_server.new_database()

    def refusal(*command, **variables):
        done = hub.machine.run("mmw-hub", *command, **variables)
        assert done.returncode
        return done.stderr

    assert "Set MMW_HUB_DATABASE_URL" in refusal("migrate")
    assert "Stop it first" in refusal("migrate", MMW_HUB_DATABASE_URL=url)
    hub.kill()
    with hub.open_database() as db:
        tables = db.tables()
    before = everything(hub, tables)
    hub.use_database(url)
    assert "Run `mmw-hub migrate`" in refusal("serve", "--port", "0")
    assert "before-postgres.db" in hub.admin("migrate")
    assert everything(hub, tables) == before
    assert "belongs to a hub on PostgreSQL" in refusal("key", "list", MMW_HUB_DATABASE_URL="")

    hub.start()
    sent = proxy.sent
    session.user("afterwards")
    assert machine.sync()["last_cycle"]["state"] == "ok"
    assert (proxy.sent - sent < 10_000, hub.used_bytes() > len(session.bytes())) == (True, True)
    assert "afterwards" in hub.client().text("search", query="afterwards")
    assert app.caller(app.refresh(tokens).json()).rpc("ping").status_code == 200

    hub.kill()
    (hub.data / "before-postgres.db").rename(hub.data / "hub.db")
    assert "holds accounts already" in refusal("migrate")


@pytest.mark.parametrize(
    ("url", "said"),
    [
        ("postgres//me:hunter2@db", "is not understood"),
        ("postgresql://me:hunter2@%2Fnowhere/db", "Cannot use PostgreSQL"),
    ],
)
def test_a_wrong_url_is_explained_without_its_password(machine, url, said):
    refusal = machine.run("mmw-hub", "key", "list", MMW_HUB_DATABASE_URL=url).stderr
    assert (said in refusal, "hunter2" in refusal, "Traceback" in refusal) == (True, False, False)


@pytest.mark.both_databases
def test_a_migration_runs_once_and_whole_however_many_start_together(new_database, tmp_path):
    url = new_database()

    def opened(*more):
        schemas = SCHEMAS | {"hub": [*SCHEMAS["hub"], *more]}
        return closing(Postgres(url, schemas) if url else Sqlite(tmp_path / "hub.db", schemas))

    def start(_):
        with opened("CREATE TABLE later (name TEXT); INSERT INTO later VALUES ('once')") as db:
            return db.rows("SELECT * FROM later")

    with pytest.raises(Exception, match="missing"), opened("CREATE TABLE later (name TEXT); DELETE FROM missing"):
        pass
    with ThreadPoolExecutor(6) as threads:
        assert list(threads.map(start, range(6))) == [[("once",)]] * 6
    with pytest.raises(MmwdError, match="newer mmwd"), opened():
        pass


def test_no_replica_keeps_an_index_of_what_a_restore_took_back(replicas, tmp_path):
    first, second = replicas
    first.admin("backup", tmp_path / "backup.db")
    remember(first.client(), "The walrus was undone.")
    assert "undone" in second.client().text("search", query="walrus")
    first.kill()
    assert "Stop it first" in first.machine.run("mmw-hub", "restore", tmp_path / "backup.db", "--yes").stderr
    second.kill()
    first.admin("restore", tmp_path / "backup.db", "--yes")
    note = remember(first.start().client(), "The heron took its number.")
    assert note in second.start().client().text("search", query="heron")
    assert note not in second.client().text("search", query="walrus")
