"""What some tests need and a plain clone may lack. Each skip says what it is."""

import os
import shutil
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parents[2]
SHARED_DATA = REPOSITORY.parent / "shared" / "data"


def that(condition, what):
    if not condition:
        pytest.skip(f"needs {what}")


def shared_data(name):
    that((SHARED_DATA / name).exists(), f"../shared/data/{name}")
    return SHARED_DATA / name


def program(name):
    that(shutil.which(name), f"the program {name}")
    return shutil.which(name)


def real_clients():
    that(os.environ.get("CLIENTS_BIN"), "the real clients in CLIENTS_BIN; see tests/tools/run_client.sh")
    return os.environ["CLIENTS_BIN"]


def fault_home(name):
    return shared_data(f"fault-homes/{name}/home")
