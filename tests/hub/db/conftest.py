from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.rig.hub import Hub


@pytest.fixture
def start_replicas(tmp_path, cleanup):
    """All at once, so that on a new database they race to make its tables."""

    def start(url, *options, count=2, **variables):
        hubs = [cleanup.enter_context(Hub(tmp_path / f"replica{number}", url)) for number in range(count)]
        for hub in hubs:
            hub.machine.env |= {"MMW_HUB_USER_RATE": "0", "MMW_HUB_RAM_INDEX_BYTES": "0"} | variables
        with ThreadPoolExecutor() as threads:
            list(threads.map(lambda hub: hub.start(*options), hubs))
        key = hubs[0].key
        for hub in hubs:
            hub.key = key
        return hubs

    return start


@pytest.fixture
def replicas(start_replicas, postgres_server):
    return start_replicas(postgres_server.new_database())
