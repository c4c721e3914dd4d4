"""Read a session. Tool calls come folded and are filled in when opened, so that a page costs little."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import msgspec
from markupsafe import Markup
from starlette.responses import PlainTextResponse, Response

from mmwd.errors import NotFoundError
from mmwd.memory.browse.calls import CallViewer
from mmwd.memory.browse.reading import Page, Reader
from mmwd.memory.browse.views import Hit, message_id
from mmwd.web import markup
from mmwd.web.site import Visit
from mmwd.web.visitor import Visitor

_PER_PAGE, _CONTEXT = 80, 10
_MAX_PARTS = 8
_MAX_ARGUMENTS = 40
_INLINE_CHARACTERS = 160
_COMMANDS, _PATHS = ("command", "cmd"), ("file_path", "filePath", "path")
_CHANGES = (("old_string", "new_string"), ("oldString", "newString"))


@dataclass
class Entry:
    """A message, or a tool's input with its output."""

    hits: list[Hit]
    gist: str = ""
    parts: list["Part"] = field(default_factory=list)  # Only for the one that a link leads to.


@dataclass
class Part:
    hit: Hit
    blocks: list[tuple[str, Markup | str]]  # Each with its argument's name.


def _named(arguments: dict[str, Any], names: tuple[str, ...]) -> str:
    return next((value for name in names if isinstance(value := arguments.get(name), str)), "")


def _blocks(arguments: dict[str, Any]) -> Iterator[tuple[str, Markup | str]]:
    rest = dict(list(arguments.items())[:_MAX_ARGUMENTS])
    edits = rest.pop("edits") if isinstance(rest.get("edits"), list) else []
    changes = [
        markup.change(edit.pop(old), edit.pop(new))
        for edit in (rest, *(dict(each) for each in edits[:_MAX_ARGUMENTS] if isinstance(each, dict)))
        for old, new in _CHANGES
        if isinstance(edit.get(old), str) and isinstance(edit.get(new), str)
    ]
    for name, value in rest.items():
        text = value if isinstance(value, str) else msgspec.json.encode(value).decode()
        if name in _COMMANDS:
            yield "", markup.code(shlex.join(map(str, value)) if isinstance(value, list) else text, "bash")
        elif len(text) <= _INLINE_CHARACTERS and "\n" not in text:
            yield name, markup.plain(text)
        elif isinstance(value, str):
            yield name, markup.code(text, _named(arguments, _PATHS))
        else:
            yield name, markup.code(msgspec.json.format(text), "json")
    yield from (("", each) for each in changes)


def _part(hit: Hit, viewer: CallViewer) -> Part:
    arguments = viewer.arguments.get(hit.id)
    return Part(hit, list(_blocks(arguments)) if arguments else [("", markup.code(hit.text))])


def _entries(page: Page, viewer: CallViewer, focus: str) -> list[Entry]:
    entries: list[Entry] = []
    unanswered: dict[str, Entry] = {}
    for hit in page.messages:
        call = viewer.calls.get(hit.id, "")
        if hit.role == "tool_output" and call in unanswered:
            unanswered.pop(call).hits.append(hit)
            continue
        gist = _named(viewer.arguments.get(hit.id, {}), (*_COMMANDS, *_PATHS, "description")) or hit.text
        entries.append(Entry([hit], " ".join(gist[:_INLINE_CHARACTERS].split())))
        if hit.role == "tool_input" and call:
            unanswered[call] = entries[-1]
    for entry in entries:
        # A side file is nothing but output, so folding it would hide the whole page.
        is_open = len(entries) == 1 or any(hit.id == focus for hit in entry.hits)
        if is_open and entry.hits[0].role.startswith("tool"):
            entry.parts = [_part(hit, viewer) for hit in entry.hits]
    return entries


def session_page(visit: Visit[Visitor]) -> Response:
    """The id is a session's or a message's. `view` says where on the page that message stands."""
    visitor, wanted, view = visit.visitor, visit.request.path_params["id"], visit.asked("view")
    viewer, branch = CallViewer(visitor.memory), visit.number("branch")
    reader = Reader(visitor.memory, visitor.scope, viewer)
    if view == "end":
        wanted = reader.last_message(wanted, branch)
    before = {"from": 0, "until": _PER_PAGE - 1, "end": _PER_PAGE - 1}.get(view, _CONTEXT)
    page = reader.page(wanted, before=before, after=_PER_PAGE - 1 - before, version=branch, with_files=True)
    focus = "" if view else page.focus
    command = ["mmwctl", "restore", page.about.session]
    if page.version > 1 and not page.file:
        command += ["--branch", str(page.version)]
    return visit.render(
        "session.html",
        page=page,
        entries=_entries(page, viewer, focus),
        focus=focus,
        branch=page.version if page.version > 1 else 0,
        command=shlex.join(command),
        longest=markup.MAX_SHOWN_CHARACTERS,
    )


def _message(visitor: Visitor, viewer: CallViewer, wanted: str) -> Hit:
    if message_id(wanted) is not None:
        page = Reader(visitor.memory, visitor.scope, viewer).page(wanted, before=0, after=0)
        for hit in page.messages:
            if hit.id == page.focus:
                return hit
    raise NotFoundError


def call_part(visit: Visit[Visitor]) -> Response:
    viewer, ids = CallViewer(visit.visitor.memory), visit.asked("ids").split(",")[:_MAX_PARTS]
    parts = [_part(_message(visit.visitor, viewer, each), viewer) for each in ids]
    return visit.render("call.html", parts=parts, longest=markup.MAX_SHOWN_CHARACTERS)


def whole_text(visit: Visit[Visitor]) -> Response:
    viewer, wanted = CallViewer(visit.visitor.memory), visit.request.path_params["id"]
    found = viewer.notes.find(wanted) or _message(visit.visitor, viewer, wanted)
    return PlainTextResponse(found.text.encode(errors="replace"))
