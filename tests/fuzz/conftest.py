from pathlib import Path

import pytest

from tests.rig.hub import Hub
from tests.rig.machine import Machine

STRICT = str(Path(__file__).with_name("strict"))


@pytest.fixture(scope="module")
def strict_hub(tmp_path_factory, new_database):
    with Hub(tmp_path_factory.mktemp("hub"), new_database()) as hub:
        hub.machine.env["PYTHONPATH"] = STRICT
        yield hub.start("--user-rate", "0", "--account-rate", "0")


@pytest.fixture(scope="package")
def strict_machine(tmp_path_factory):
    with Machine(tmp_path_factory.mktemp("machine"), PYTHONPATH=STRICT) as machine:
        yield machine
