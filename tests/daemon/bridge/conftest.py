import pytest

from tests.daemon.bridge.servers import ScriptedServer
from tests.rig.machine import Machine


@pytest.fixture
def server(cleanup):
    return cleanup.enter_context(ScriptedServer())


@pytest.fixture(scope="session")
def _shared_machine(tmp_path_factory):
    with Machine(tmp_path_factory.mktemp("bridge")) as machine:
        yield machine


@pytest.fixture
def bridge_to(_shared_machine, cleanup, request):
    """Opens shims on one daemon that many tests share. A header of the test's own gives each a fresh bridge."""

    def connect(server, **variables):
        headers = f"X-Test: {hash(request.node.nodeid)}\n{variables.pop('MMW_HEADERS', '')}"
        return cleanup.enter_context(_shared_machine.shim(**server.env | variables, MMW_HEADERS=headers))

    return connect
