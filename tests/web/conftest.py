import pytest

from tests.rig.page import Ui, chromium, tab


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def serve(machine, cleanup):
    def start(*options, **variables):
        machine.sync(code=None)
        return cleanup.enter_context(Ui(machine, *options, **variables))

    return start


@pytest.fixture
def browse(browser, cleanup):
    return lambda ui, **options: cleanup.enter_context(tab(browser, ui, **options))
