import pytest

from tests.hub.signin.people import Person
from tests.rig.hub import Hub


@pytest.fixture(scope="module")
def shared_hub(tmp_path_factory, new_database):
    with Hub(tmp_path_factory.mktemp("hub"), new_database()) as hub:
        yield hub.start()


@pytest.fixture
def person(shared_hub, cleanup, request):
    """Signed in, with an account of their own."""
    return cleanup.enter_context(Person(shared_hub, request.node.originalname[5:60])).join()
