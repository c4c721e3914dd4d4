import pytest

from tests.rig.hub import Hub
from tests.signin.people import Person


@pytest.fixture(scope="module")
def shared_hub(tmp_path_factory):
    with Hub(tmp_path_factory.mktemp("hub")) as hub:
        yield hub.start()


@pytest.fixture
def person(shared_hub, cleanup, request):
    """Signed in, with an account of their own."""
    return cleanup.enter_context(Person(shared_hub, request.node.name[5:60])).join()
