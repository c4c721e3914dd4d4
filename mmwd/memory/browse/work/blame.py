"""Which turns changed a file or a line, or made a commit, and what had been asked in them."""

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

import msgspec

from mmwd import clock
from mmwd.errors import UsageError
from mmwd.memory.browse.sessions import title_of
from mmwd.memory.browse.views import Viewer, agent_name, excerpt, hit_id
from mmwd.memory.browse.work import lines
from mmwd.memory.browse.work.conversation import Conversation
from mmwd.memory.browse.work.family import starter_of
from mmwd.memory.browse.work.files import changes_to
from mmwd.memory.index.work.rows import Change, Commit
from mmwd.memory.store.model import Folder
from mmwd.texts import tr

_LINE = re.compile(r"(.+?)(?::|#L)(\d{1,9})(?:[-:]L?\d{1,9})?", re.DOTALL)
_HASH = re.compile(r"[0-9a-fA-F]{7,64}")
_MAX_PATH = 4096
_TEXT_CHARACTERS = 600


class Target(NamedTuple):
    path: str  # Or a commit's hash.
    line: int = 0
    text: str = ""  # Of that line, if it is known.
    here: Folder | None = None  # A folder of the file's checkout, if it is on this disk.

    @classmethod
    def parse(cls, given: str) -> "Target":
        """PATH, PATH:LINE or COMMIT. Of a range or a column, as editors and compilers write them, the line counts."""
        given = given.strip()
        if not given or len(given) > _MAX_PATH or "\0" in given:
            raise UsageError(tr("Give a file's path, PATH:LINE, or a commit's hash."))
        return cls(found[1], int(found[2])) if (found := _LINE.fullmatch(given)) else cls(given)


class Blamed(msgspec.Struct, kw_only=True):
    """What one turn did to one file, or a commit that it made."""

    id: str  # Of its last such call.
    session: str
    title: str
    client: str
    device: str
    project: str
    when: str
    path: str = ""
    kind: Literal["written", "edited", "deleted", "commit"]
    edits: int = 0
    commit: str = ""
    subject: str = ""
    git_branch: str
    prompt: str = ""
    prompt_id: str = ""
    answer: str = ""
    agent: str  # The sub-agent that did it for that session.
    undone: bool  # The turn was taken back, though the file may not have been.
    author: str = ""  # The colleague whose it is; empty for the caller's own.


class Blame(msgspec.Struct):
    changes: list[Blamed]
    more: int  # Beyond the limit.
    line_found_by: Literal["", "text", "number"] = ""


def blame(viewer: Viewer, target: Target, limit: int | None = None) -> Blame:
    changes = changes_to(viewer, target.path, target.here)
    if not changes and _HASH.fullmatch(target.path):
        commits = viewer.index.catalog.work.commits_named(target.path.lower())
        return _told(viewer, [[each] for each in commits if viewer.source(each.branch)], limit)
    if lines.is_telling(target.text):
        return msgspec.structs.replace(
            _told(viewer, _by_turn(lines.by_text(viewer, changes, target.text)), limit), line_found_by="text"
        )
    if target.line:
        paths = dict.fromkeys(each.path for each in changes)
        found = [
            each for path in paths for each in lines.by_number((c for c in changes if c.path == path), target.line)
        ]
        latest_first = sorted(found, key=lambda each: -each.when)
        return msgspec.structs.replace(_told(viewer, _by_turn(latest_first), limit), line_found_by="number")
    return _told(viewer, _by_turn(changes), limit)


def _by_turn(changes: Iterable[Change]) -> list[list[Change]]:
    groups: dict[tuple[int, int, str], list[Change]] = {}
    for change in changes:
        groups.setdefault((change.branch, change.turn, change.path), []).append(change)
    return list(groups.values())


def _told(viewer: Viewer, groups: list[list[Change]] | list[list[Commit]], limit: int | None) -> Blame:
    teller = _Teller(viewer)
    told = [each for group in groups[:limit] if (each := teller.tell(group[0], group[-1], len(group)))]
    said = viewer.read(viewer.index.catalog.places([id for _, *ids in told for id in ids]))
    for blamed, prompt, answer in told:
        blamed.prompt, blamed.answer = (
            excerpt(said[id].text, _TEXT_CHARACTERS) if id in said else "" for id in (prompt, answer)
        )
    return Blame([each.blamed for each in told], len(groups) - len(groups[:limit]))


class _Told(NamedTuple):
    blamed: Blamed
    prompt: int
    answer: int


class _Teller:
    """Many changes are from few sessions."""

    def __init__(self, viewer: Viewer) -> None:
        self._viewer = viewer
        self._conversations: dict[int, Conversation | None] = {}

    def tell(self, last: Change | Commit, first: Change | Commit, count: int) -> _Told | None:
        viewer, source = self._viewer, self._viewer.source(last.branch)
        place = next(iter(viewer.index.catalog.places([last.message])), None)
        if not (source and place) or viewer.is_forgotten(place):
            return None
        if last.branch not in self._conversations:
            self._conversations[last.branch] = Conversation.through(viewer, last.branch, source.branch.length)
        own = self._conversations[last.branch]
        turn = own and own.turn_of(last.message)
        if not (own and turn):
            return None
        session, asked = starter_of(viewer, source.session, source.overview), turn
        main = Conversation.of(viewer, session) if source.overview.is_agent or own.file else own
        if main is not own:
            asked = main.turn_at(turn.began) or turn
        blamed = Blamed(
            id=hit_id(last.message),
            session=session.session,
            title=title_of(viewer, session, main.parts),
            client=session.client,
            device=viewer.devices.get(source.branch.device, source.branch.device),
            project=viewer.projects.label_of(session),
            when=clock.to_iso(last.when),
            kind="commit",
            git_branch=turn.git_branch,
            prompt_id=hit_id(asked.prompt) if asked.prompt else "",
            agent=agent_name(source.branch) if source.overview.is_agent or place.is_aside else "",
            undone=turn.is_undone or asked.is_undone,
        )
        if isinstance(last, Commit):
            blamed.commit, blamed.subject, blamed.git_branch = (
                last.hash,
                last.subject,
                last.git_branch or turn.git_branch,
            )
        elif isinstance(first, Change):
            blamed.path, blamed.edits = last.path, count
            blamed.kind = first.kind if last.kind == "edited" and first.kind == "written" else last.kind
        return _Told(blamed, asked.prompt, turn.answer)
