"""What a new session is told of its project: the notes, and the latest work."""

import heapq

from mmwd.mcp.render import hit_line, recalled
from mmwd.mcp.render_work import standing_lines
from mmwd.mcp.tools import Context
from mmwd.memory.browse.filters import Filters
from mmwd.memory.browse.recent import recent
from mmwd.memory.browse.views import Viewer
from mmwd.memory.search.snippets import snippet
from mmwd.memory.store.projects.scope import Within

DEFAULT_TOKENS = 500
_FRAME_CHARACTERS = 180
_COLLEAGUES_NOTES, _COLLEAGUES_SESSIONS = 5, 2


def brief(context: Context, tokens: int = DEFAULT_TOKENS) -> str:
    """At most `tokens` times four characters; empty if there is nothing to tell."""
    memory, room = context.memory, 4 * tokens - _FRAME_CHARACTERS
    theirs = context.team.news(_COLLEAGUES_NOTES, _COLLEAGUES_SESSIONS)
    room -= sum(len(each) + 1 for each in context.team.remarks)
    latest = [
        *recent(memory, Filters(), 2 if theirs.work else 3, Within(context.here), context.by.session),
        *theirs.work,
    ]
    work = [
        "\n".join(standing_lines(each, 150 if number else min(300, tokens // 2))) for number, each in enumerate(latest)
    ]
    kept_for_work = min(len(work[0]) + 1, 2 * room // 3) if work else 0
    viewer, lines = Viewer(memory, context.scope), []
    own = (each for each in viewer.notes.all() if not each.folder or each.folder.checkout.id in context.here)
    hits = (context.team.marked(viewer.note(each)) for each in own)
    for hit in heapq.merge(hits, theirs.notes, key=lambda each: each.when, reverse=True):
        hit.text, hit.session = snippet(hit.text, [], 200), ""
        if not (hit.hidden or hit.overruled):
            if len(line := hit_line(hit)) >= room - kept_for_work:
                break
            lines.append(line)
            room -= len(line) + 1
    for entry in work:
        if len(entry) >= room:  # Its head and its goal may still fit.
            entry = "\n".join(entry.split("\n")[:2])
        if len(entry) < room:
            lines.append(entry)
            room -= len(entry) + 1
    return (
        recalled(
            ["From mmwd's memory of this project; its search and read tools give more.", *lines, *context.team.remarks]
        )
        if lines
        else ""
    )
