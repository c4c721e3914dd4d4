"""Which earlier failures count as the same, and which as fixed."""

import pytest

from mmwd.clients.work.errors import errors_in
from mmwd.hooks.fixes import find_fix, fix_lines
from mmwd.memory.browse.views import Viewer
from tests.rig.in_process import remembered
from tests.rig.transcripts import Claude

ERROR = "ModuleNotFoundError: No module named 'yaml'"


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (
            "/home/a/shop/cart.py:12:5: error: Name 'tax' is not defined",
            "/Users/b/x/cart.py:97:1: error: Name 'tax' is not defined",
        ),
        ("bash: line 1: pnpm: command not found", "Output: /bin/sh: line 3: pnpm: command not found"),
        (f"E   {ERROR}\n1 failed in 0.3s", f"Traceback (most recent call last):\n\x1b[31m{ERROR}\x1b[0m"),
        ("a.ts(6,33): error TS2307: Cannot find module 'x'", "a.ts(9,1): error TS2307: Cannot find module 'x'"),
        ("Ошибка: не удалось открыть базу", "ошибка: не удалось открыть базу\r\n"),
    ],
)
def test_an_error_is_the_same_in_another_place(one, other):
    assert errors_in(one).keys() == errors_in(other).keys() != set()


@pytest.mark.parametrize(
    "around",
    [
        "Exit code 1\nTraceback (most recent call last):\n{}\n=== 1 failed, 26 passed in 1.48s ===",
        "{}\nnpm ERR! code ELIFECYCLE\nnpm ERR! A complete log of this run can be found in: x",
        "{}\nFound 1 error in 1 file (checked 3 source files)\nmake: *** [Makefile:3: check] Error 1",
        "{}\nerror: could not compile `shop` due to 1 previous error\nFAIL\tshop/cart\t1.5s",
        "{}\nE       AssertionError: assert 1 == 2\nerror Command failed with exit code 1.",
    ],
)
def test_what_all_failures_print_makes_no_two_the_same(around):
    assert not errors_in(around.format(ERROR)).keys() & errors_in(around.format(ERROR.replace("yaml", "toml"))).keys()


def told(machine, *steps, asked="pytest"):
    """A step is a command that succeeds; with "!" before it, one that fails; or with "?", one that only hides it."""
    earlier = Claude(machine).user("Run the tests")
    for step in steps:
        earlier.call("Bash", {"command": step.lstrip("!?")}, ERROR * (step[0] in "!?"), is_error=step[0] == "!")
    viewer = Viewer(remembered(machine))
    assert find_fix(viewer, asked, ERROR, earlier.id) is None
    return "\n".join(fix_lines(fix)) if (fix := find_fix(viewer, asked, ERROR, "another")) else ""


def test_the_fix_is_what_was_done_before_the_same_command_passed(machine):
    text = told(
        machine, "!pytest -x", "cat setup.py", "!pip install yaml2", "pip install pyyaml", "pytest -q", "make docs"
    )
    assert [line for line in text.splitlines() if line.startswith("-")] == ["- ran: pip install pyyaml"]


def test_another_way_to_run_it_is_a_fix(machine):
    assert "succeeded: uv run pytest" in told(machine, "!pytest", "uv run pytest")


@pytest.mark.parametrize(
    "steps",
    [
        ("!pytest", "pip install pyyaml", "!pytest"),
        ("!pytest", "pytest"),
        ("!pytest", "pip install x", "?pytest | tail"),
        ("!pytest", "pip install x", "pytest tests/test_other.py"),
        ("!go build ./...", "go build ./api/..."),
        ("!python app.py", "git add app.py"),
    ],
)
def test_it_is_silent_unless_the_error_was_seen_to_be_fixed(machine, steps):
    assert told(machine, *steps) == ""


def test_an_error_that_is_only_looked_at_is_none(machine):
    assert told(machine, "!pytest", "uv run pytest", asked="grep -r Error logs | head") == ""
