"""Replay a home's failed commands in the order of time, and print what the hook would have said to each.

    python -m tests.bench.fixes HOME [all]

Each sees only what had happened before it: in its own project, or with `all` in any.
"""

import sys
import tempfile
import time
from pathlib import Path

from mmwd.clients.work.actions import Shell
from mmwd.hooks.fixes import find_fix, fix_lines
from mmwd.memory.browse.views import Viewer
from mmwd.memory.browse.work.conversation import Conversation
from mmwd.memory.browse.work.versions import versions_of
from mmwd.memory.store.projects.scope import Within
from tests.rig.in_process import remembered
from tests.rig.machine import Machine, copy_tree


def commands(memory):
    """Each with its session, the earliest first."""
    viewer, found = Viewer(memory), []
    for session in memory.archive.sessions():
        files = viewer.files_of(session)
        for name in {each.name for each in files.branches if each.stream.is_transcript}:
            conversation = Conversation(viewer, session, versions_of(*files, name))
            steps = conversation.steps(each for each in conversation.walk() if each.role == "tool_input")
            ran = (each for each in steps if isinstance(each.message.action, Shell) and not each.message.is_copy)
            found += [(each, session) for each in ran if each.result]
    return sorted(found, key=lambda each: each[0].place.when)


def main(home, scope="project"):
    with tempfile.TemporaryDirectory() as scratch, Machine(Path(scratch)) as machine:
        copy_tree(home, machine.home)
        memory, told, spoken, times = remembered(machine), set(), {"failed": 0, "ok": 0}, []
        ran = [each for each in commands(memory) if each[0].result.outcome in spoken]
        for step, session in ran:
            own = memory.store.projects().of(session.main_folder.checkout).checkouts if session.folders else ()
            viewer, began = Viewer(memory, None if scope == "all" else Within(frozenset(own))), time.process_time()
            fix = find_fix(viewer, step.message.text, step.result.text, session.session, step.returned.place.when)
            times.append(time.process_time() - began)
            if fix and (session.session, fix.error) not in told:
                told.add((session.session, fix.error))
                spoken[step.result.outcome] += 1
                print(f"\n== {step.result.outcome}: {step.message.text[:200]}", *fix_lines(fix), sep="\n")
        failed = sum(step.result.outcome == "failed" for step, _ in ran)
        print(f"\nIt speaks to {spoken['failed']} of {failed} failures; the slowest takes {1000 * max(times):.0f} ms.")
        print(f"Where a client tells no exit status, also to {spoken['ok']} of {len(ran) - failed} other commands.")


if __name__ == "__main__":
    main(*sys.argv[1:])
