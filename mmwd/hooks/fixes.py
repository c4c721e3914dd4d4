"""How an earlier session got past the error that a command has just met.

An error counts as fixed only if that session then ran the same thing with success. What it did in between is the fix.
"""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from mmwd import clock
from mmwd.clients.work.actions import Edit, Shell
from mmwd.clients.work.errors import errors_in
from mmwd.clients.work.messages import Call
from mmwd.clients.work.shell import edits_by
from mmwd.handoff.wording import changes_in, clipped
from mmwd.hooks.commands import does_something, repeats
from mmwd.memory.browse.views import Viewer, hit_id
from mmwd.memory.browse.work.conversation import Conversation, Step
from mmwd.memory.browse.work.files import short_path
from mmwd.memory.index.work.rows import Failure
from mmwd.memory.store.model import Session

_OCCURRENCES, _TRIED = 500, 6
_LATER_MESSAGES = 40  # A fix that took longer is too mixed with other work to be told.
_RETRY_MESSAGES = 12
_MOST_CHANGES, _TOLD_CHANGES = 12, 5
_COMMAND_BYTES, _EDIT_BYTES, _REASON_BYTES = 300, 300, 400
_NO_PROGRAM = re.compile("not found|not recognized|not installed", re.IGNORECASE)


class Fix(NamedTuple):
    error: int
    line: str
    session: Session
    failed: Step
    reason: str  # What the model first said to it.
    changes: list[Step]
    passed: Step


def find_fix(viewer: Viewer, command: str, output: str, asker: str, before: int = clock.LATEST) -> Fix | None:
    """The latest, among the sessions in scope other than the asker's."""
    if not (errors := errors_in(output)) or not does_something(command):
        return None
    failures = viewer.index.catalog.work.failures_with(errors, before, _OCCURRENCES)
    viewer.look_up(each.branch for each in failures)
    sources = ((each, viewer.source(each.branch)) for each in failures)
    others = [each for each, source in sources if source and source.session.session != asker]
    fixes = (_fix_after(viewer, each, errors[each.error], before) for each in islice(_first_tries(others), _TRIED))
    return next(filter(None, fixes), None)


def _first_tries(failures: list[Failure]) -> Iterator[Failure]:
    """Of failures that come the latest first: one for each few retries, the earliest of them."""
    while failures:
        tries = [each for each in failures if 0 <= failures[0].message - each.message < _RETRY_MESSAGES]
        yield min((each for each in tries if each.error == tries[0].error), key=lambda each: each.message)
        failures = [each for each in failures if each not in tries]


def _command_of(step: Step) -> str:
    return step.message.text if isinstance(step.message, Call) and isinstance(step.message.action, Shell) else ""


def _is_change(step: Step) -> bool:
    is_edit = isinstance(step.message, Call) and isinstance(step.message.action, Edit)
    is_done = step.result is not None and step.result.outcome in ("ok", "running")
    return is_done and (is_edit or does_something(command := _command_of(step)) or bool(edits_by(command)))


def _fix_after(viewer: Viewer, failure: Failure, line: str, before: int) -> Fix | None:
    result = next(iter(viewer.index.catalog.places([failure.message])), None)
    conversation = result and Conversation.through(viewer, failure.branch, result.start + result.size)
    if not (result and result.call and conversation) or viewer.is_forgotten(result):
        return None
    places = (each for each in conversation.walk(result.call) if each.role in ("tool_input", "assistant"))
    steps = conversation.steps(each for each in islice(places, _LATER_MESSAGES) if each.when < before)
    failed, changes, reason = list(map(_command_of, steps[:1])), list[Step](), ""
    with_any_program = bool(_NO_PROGRAM.search(line))
    for step in steps[1:]:
        if step.message.role == "assistant":
            reason = reason or step.message.text
        elif step.result and any(
            repeats(_command_of(step), each, with_any_program=with_any_program) for each in failed
        ):
            if _has_passed(step, failure.error):
                is_explained = bool(changes) or _command_of(step) not in failed  # Otherwise it passed by chance.
                if is_explained and len(changes) <= _MOST_CHANGES and not conversation.is_undone(step.place.id):
                    return Fix(failure.error, line, conversation.session, steps[0], reason, changes, step)
                return None
        elif _is_change(step):
            changes.append(step)
        elif step.result and step.result.outcome == "failed" and failure.error in errors_in(step.result.text):
            failed.append(_command_of(step))
    return None


def _has_passed(step: Step, error: int) -> bool:
    """A pipe or a further command hides the exit status, and then no error at all may show."""
    if not step.result or step.result.outcome != "ok":
        return False
    errors = errors_in(step.result.text)
    return error not in errors and not (errors and re.search("[|;]", _command_of(step)))


def _change_lines(step: Step, session: Session) -> list[str]:
    if isinstance(call := step.message, Call) and isinstance(call.action, Edit):
        paths = ", ".join(short_path(each.path, session) for each in call.action.files)
        return [f"- edited {clipped(paths, _COMMAND_BYTES)}", changes_in(call, _EDIT_BYTES)]
    return [f"- ran: {clipped(call.text, _COMMAND_BYTES)}"]


def fix_lines(fix: Fix) -> list[str]:
    session, more = fix.session, len(fix.changes) - _TOLD_CHANGES
    lines = [
        f"mmwd: a {session.client} session got past this error on {clock.to_iso(fix.failed.place.when)[:10]}: "
        f"{fix.line}",
        f"It failed there in: {clipped(fix.failed.message.text, _COMMAND_BYTES)}",
        f"The model said: {' '.join(clipped(fix.reason, _REASON_BYTES).split())}" if fix.reason else "",
        *(line for step in fix.changes[:_TOLD_CHANGES] for line in _change_lines(step, session)),
        f"- and {more} more steps" if more > 0 else "",
        f"Then this succeeded: {clipped(fix.passed.message.text, _COMMAND_BYTES)}",
        f"Session {session.session}; mmwd's read tool gives it all, with the id {hit_id(fix.failed.place.id)}.",
    ]
    return list(filter(None, lines))
