import pytest

from tests.rig.hub import Hub


@pytest.fixture
def stopped_hub(tmp_path, cleanup, new_database):
    return cleanup.enter_context(Hub(tmp_path / "hub", new_database()))


@pytest.fixture
def indexes_on_disk(stopped_hub):
    """Ask for it before `hub`."""
    stopped_hub.machine.env["MMW_HUB_RAM_INDEX_BYTES"] = "0"


@pytest.fixture
def hub(stopped_hub):
    """Tests ask faster than an end user may."""
    return stopped_hub.start("--user-rate", "0")


@pytest.fixture
def app(hub):
    return hub.client(hub.add_key("shop", "--service"), "ann")
