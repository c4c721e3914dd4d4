"""No test, and nothing that a test starts, sees the real home or the real environment."""

import os
import shutil
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis import settings

from tests.rig import needs
from tests.rig.hub import Hub
from tests.rig.machine import Machine
from tests.rig.postgres import Postgres
from tests.rig.proxy import FaultProxy

_KEPT = ("PATH", "CI", "CLIENTS_BIN", "PYTEST_", "HF_", "MMWD_TEST_")
Machine.variables["PYTHONPATH"] = str(needs.REPOSITORY / "tests/rig/guard")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    home = tempfile.mkdtemp(prefix="mmwd-home-")
    config.add_cleanup(lambda: shutil.rmtree(home, ignore_errors=True))
    for name in [name for name in os.environ if not name.startswith(_KEPT)]:
        del os.environ[name]
    os.environ.update(HOME=home, LANG="C.UTF-8")


@pytest.fixture(autouse=True)
def _home_is_scratch():
    assert Path.home().name.startswith("mmwd-home-")
    yield
    assert not {".mmw", ".mmw-hub"} & {path.name for path in Path.home().iterdir()}, "a test ran without a Machine"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.skipped and os.environ.get("CI") and not hasattr(report, "wasxfail"):
        report.outcome, report.longrepr = "failed", f"CI must run every test: {report.longrepr}"
    return report


def pytest_generate_tests(metafunc):
    if "new_database" in metafunc.fixturenames and metafunc.definition.get_closest_marker("both_databases"):
        metafunc.parametrize("new_database", ["sqlite", "postgres"], indirect=True, scope="module")


@pytest.fixture(scope="session")
def postgres_server():
    with Postgres("fsync=off") as server:
        yield server


@pytest.fixture(scope="module")
def new_database(request):
    """Makes values for MMW_HUB_DATABASE_URL."""
    is_postgres = getattr(request, "param", "") == "postgres"
    return request.getfixturevalue("postgres_server").new_database if is_postgres else str


@pytest.fixture
def cleanup(tmp_path):
    with ExitStack() as stack:
        yield stack
    assert not "".join(path.read_text() for path in tmp_path.glob("*.loop-waited"))[:3000]


@pytest.fixture
def machines(tmp_path, cleanup):
    return lambda name, **variables: cleanup.enter_context(Machine(tmp_path / name, **variables))


@pytest.fixture
def machine(machines):
    return machines("laptop")


@pytest.fixture
def hub(tmp_path, cleanup, new_database):
    return cleanup.enter_context(Hub(tmp_path / "hub", new_database())).start()


@pytest.fixture
def proxy(hub, cleanup):
    return cleanup.enter_context(FaultProxy(hub.port))


@pytest.fixture
def small_disk(tmp_path, cleanup):
    """Mount a file system of the given size. Ask for it before starting what uses it."""

    def mount(folder, megabytes):
        folder.mkdir(parents=True, exist_ok=True)
        command = ["mount", "-t", "tmpfs", "-o", f"size={megabytes}m,mode=700", "tmpfs", folder]
        needs.that(subprocess.run(command, capture_output=True).returncode == 0, "the right to mount a tmpfs")
        cleanup.callback(subprocess.run, ["umount", "--lazy", folder], check=True)
        return folder

    return mount
