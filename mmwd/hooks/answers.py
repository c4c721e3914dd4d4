"""What to say to an event, if anything."""

import threading

from mmwd.clients.work.errors import errors_in
from mmwd.handoff.wording import size_of
from mmwd.hooks.events import Event
from mmwd.hooks.fixes import find_fix, fix_lines
from mmwd.hooks.recap import recap_lines
from mmwd.masking import mark_recalled, mask_text
from mmwd.mcp.brief import DEFAULT_TOKENS, brief
from mmwd.mcp.render import recalled
from mmwd.mcp.tools import Context
from mmwd.memory.browse.views import Viewer
from mmwd.memory.browse.work.conversation import Conversation

MAX_BYTES = 9500  # Claude Code and Codex cut a hook's text at about 10,000.
_REMEMBERED = 2000
_LEAST_BRIEF_TOKENS = 100


class _Told:
    """What each session has been told, so that it is told once. After a restart it may hear something again."""

    def __init__(self) -> None:
        self._occasions: dict[tuple[str, object], str] = {}
        self._lock = threading.Lock()

    def is_news(self, session: str, what: object, occasion: str = "") -> bool:
        """True the first time, and again for the same named occasion."""
        with self._lock:
            first = self._occasions.get((session, what))
            self._occasions.setdefault((session, what), occasion)
            if len(self._occasions) > _REMEMBERED:
                del self._occasions[next(iter(self._occasions))]
        return not session or first is None or first == occasion != ""


_told = _Told()


def answer(context: Context, event: Event) -> str:
    viewer = Viewer(context.memory, context.scope)
    if event.kind == "failure":
        return _known_fix(viewer, event)
    if event.kind == "start":  # An editor runs the hooks of several files, which may all have this one.
        is_repeat = event.client in ("cursor", "vscode") and not _told.is_news(event.session, "brief")
        return "" if is_repeat else brief(context)
    held = viewer.archive.sessions_named([event.session]).values()
    conversation = next((Conversation.of(viewer, each) for each in held if viewer.session(*each.key)), None)
    if event.kind == "compacted" or (conversation and _has_just_compacted(conversation)):
        return _after_compaction(context, conversation)
    has_begun = conversation and any(turn.answer and not turn.is_copy for turn in conversation.turns)
    return brief(context) if not has_begun and _told.is_news(event.session, "brief") else ""


def _known_fix(viewer: Viewer, event: Event) -> str:
    errors = mask_text("\n".join(errors_in(event.output).values()))  # As the earlier ones were.
    fix = find_fix(viewer, event.command, errors, event.session)
    return recalled(fix_lines(fix)) if fix and _told.is_news(event.session, fix.error, event.call) else ""


def _has_just_compacted(conversation: Conversation) -> bool:
    """Gemini CLI has no hook for it, so the next prompt looks for its summary: in the last turn, or just before."""
    turns = [turn for turn in conversation.turns if turn.answer]
    recent = (
        each for each in conversation.latest("summary", 5) if each.id > max((t.first for t in turns[-2:-1]), default=0)
    )
    texts = conversation.viewer.read(recent)
    latest = max((id for id, each in texts.items() if "<state_snapshot>" in each.text), default=0)
    return bool(latest) and _told.is_news(conversation.session.session, latest)


def _after_compaction(context: Context, conversation: Conversation | None) -> str:
    """The brief was lost with the rest, and gets the room that is left."""
    lines = recap_lines(conversation) if conversation else []
    recap = mark_recalled("\n".join(lines)) if lines else ""
    tokens = min(DEFAULT_TOKENS, (MAX_BYTES - size_of(recap)) // 8)  # A character may take two bytes, or more.
    both = f"{recap}\n{brief(context, tokens)}".strip() if tokens >= _LEAST_BRIEF_TOKENS else recap
    return both if size_of(both) <= MAX_BYTES else recap
