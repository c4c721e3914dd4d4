"""Tell apart listed sessions that have one title, as those do that begin with the same template."""

import os
from collections import defaultdict

from mmwd.memory.browse.sessions import Summary
from mmwd.memory.browse.views import Viewer, excerpt
from mmwd.memory.browse.work.conversation import Conversation

_MOST_SESSIONS = 200  # Each costs a read of the archive.
_PROMPTS, _PROMPT_CHARACTERS, _SHOWN_CHARACTERS = 3, 4000, 60


def distinctions(viewer: Viewer, listed: list[Summary]) -> dict[str, str]:
    """By session: its prompts from where they part from those of the namesake that is most like it."""
    groups: dict[tuple[str, str], list[Summary]] = defaultdict(list)
    for each in listed:
        groups[each.project, each.title].append(each)
    found: dict[str, str] = {}
    for group in (each[:_MOST_SESSIONS] for each in groups.values() if len(each) > 1 and len(found) < _MOST_SESSIONS):
        asked = {each.session: _asked(viewer, each) for each in group}
        kinds = sorted(set(asked.values()))
        for id, text in asked.items():
            at = kinds.index(text)
            likest = (os.path.commonprefix([text, other]) for other in kinds[max(0, at - 1) : at + 2] if other != text)
            found[id] = _from(text, max(map(len, likest), default=len(text)))
    return found


def _from(text: str, at: int) -> str:
    """From the start of that word, or of that prompt if it is a later one and near."""
    if at == len(text):
        return ""
    start = text.rfind("\n", max(0, at - _SHOWN_CHARACTERS // 2), at + 1)
    return excerpt(
        text[start if start >= 0 else text.rfind(" ", 0, at + 1) + 1 :].strip().replace("\n", " / "), _SHOWN_CHARACTERS
    )


def _asked(viewer: Viewer, about: Summary) -> str:
    """A line for each prompt."""
    session = viewer.session(about.client, about.session)
    turns = Conversation.of(viewer, session).turns if session else []
    ids = [turn.prompt for turn in turns if turn.prompt and not (turn.is_undone or turn.is_copy)][:_PROMPTS]
    prompts = viewer.read(viewer.index.catalog.places(ids))
    return "\n".join(excerpt(prompts[id].text, _PROMPT_CHARACTERS) for id in ids if id in prompts)
