"""Questions are answered in several threads at once."""

import gc
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from mmwd.memory.index.analysis import plain, stems


@pytest.mark.parametrize(("analyze", "terms"), [(plain, ["running", "tests"]), (stems, ["run", "test"])])
def test_a_thread_analyses_text_while_another_is_inside_tantivy(analyze, terms):
    """A garbage collection can switch threads in the middle of a call."""
    outcomes, thresholds = [], gc.get_threshold()
    with ThreadPoolExecutor(1) as other:

        def switch(*_):
            if threading.current_thread() is threading.main_thread():
                outcomes.append(other.submit(analyze, "Running tests"))
                outcomes[-1].exception()

        gc.callbacks.append(switch)
        gc.set_threshold(1, 10**6, 10**6)
        try:
            results = [analyze("Running tests") for _ in range(300)]
        finally:
            gc.callbacks.remove(switch)
            gc.set_threshold(*thresholds)
    assert results == [terms] * 300
    assert {tuple(each.result()) for each in outcomes} == {tuple(terms)}
