"""Read a session. Tool calls come folded and are filled in when opened, so that a page costs little."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field

import msgspec
from markupsafe import Markup
from starlette.responses import PlainTextResponse, Response

from mmwd.clients.work.actions import BOXES, Edit, Plan, Read, Shell, Todos, gist
from mmwd.clients.work.messages import Call
from mmwd.errors import NotFoundError
from mmwd.memory.browse import reading
from mmwd.memory.browse.prose import without_markdown
from mmwd.memory.browse.reading import Shown
from mmwd.memory.browse.views import Hit, Viewer, excerpt, message_id
from mmwd.memory.browse.work.files import short_path
from mmwd.memory.browse.work.versions import versions_of
from mmwd.memory.search.query import Question
from mmwd.memory.search.snippets import window
from mmwd.memory.store.model import Session
from mmwd.memory.team.questions import split_id
from mmwd.memory.team.team import Team
from mmwd.web import markup
from mmwd.web.pages.finding import needles_of, question_of
from mmwd.web.site import Visit
from mmwd.web.visitor import Visitor

_PER_PAGE, _CONTEXT = 80, 10
_MAX_BLOCKS = 40
_INLINE_CHARACTERS = 160
_CHANGE_OF_FOLDER = re.compile(r"\Acd (?:\S+|\"[^\"]*\") *(?:&&|;) *")

Block = tuple[str, Markup | str]  # With its name.


@dataclass
class Part:
    hit: Hit
    blocks: list[Block]


@dataclass
class Entry:
    """A message, or a tool's input with its output."""

    hits: list[Hit]
    gist: str = ""
    parts: list[Part] = field(default_factory=list)  # Only for the one that a link leads to.


def _blocks(call: Call) -> Iterator[Block]:
    match action := call.action:
        case Shell():
            yield "", markup.code(action.command, "bash")
        case Edit() if action.files:
            for file in action.files[:_MAX_BLOCKS]:
                yield "", markup.plain(file.path)
                for each in file.replacements[:_MAX_BLOCKS]:
                    yield (
                        "",
                        markup.code(each.new, file.path)
                        if file.kind == "written"
                        else markup.change(each.old, each.new),
                    )
        case Todos() if action.items:
            yield from (
                (BOXES[each.status], markup.plain(each.text or f"#{each.id}")) for each in action.items[:_MAX_BLOCKS]
            )
        case Plan() if action.text:
            yield "", Markup('<div class="prose">{}</div>').format(markup.markdown(action.text))
        case _:
            for name, value in list(call.arguments.items())[:_MAX_BLOCKS]:
                text = value if isinstance(value, str) else msgspec.json.encode(value).decode()
                if len(text) <= _INLINE_CHARACTERS and "\n" not in text:
                    yield name, markup.plain(text)
                else:
                    yield (
                        name,
                        markup.code(text) if isinstance(value, str) else markup.code(msgspec.json.format(text), "json"),
                    )


def _parts(shown: Shown) -> list[Part]:
    call = shown.step.message
    own: list[Block] = list(_blocks(call)) if isinstance(call, Call) else [("", markup.code(shown.hit.text))]
    output = [Part(each, [("", markup.code(each.text))]) for each in shown.hits[1:] if each.text.strip()]
    return [Part(shown.hit, own), *output]


def _named_first(path: str, session: Session | None) -> str:
    """On a phone only the start of a row is seen."""
    folder, _, name = (short_path(path, session) if session else path).rpartition("/")
    return f"{name} · {folder}" if folder and name else name or folder


def _gist(shown: Shown, session: Session | None) -> str:
    folder = session.main_folder.path if session and session.main_folder else ""
    match action := shown.step.message.action if isinstance(shown.step.message, Call) else None:
        case Read():
            told = _named_first(action.path, session)
        case Edit():
            told = ", ".join(_named_first(each.path, session) for each in action.files[:_MAX_BLOCKS])
        case Shell():
            told = _CHANGE_OF_FOLDER.sub("", action.command)
        case Plan():
            told = without_markdown(action.text[: 8 * _INLINE_CHARACTERS])
        case _:
            told = gist(action) if action else ""
    told = told[: 8 * _INLINE_CHARACTERS] or shown.hit.text[: 8 * _INLINE_CHARACTERS]
    told = told.replace(f"{folder}/", "").removesuffix(f" {folder}") if len(folder) > 1 else told
    return excerpt(told if shown.hit.role.startswith("tool") else without_markdown(told), _INLINE_CHARACTERS)


def _around_match(page: reading.Page, question: Question | None) -> None:
    """Of a message that is too long to show, the part with the match is shown."""
    for hit in (each for each in page.messages if each.id == page.focus):
        if question and len(hit.text) > markup.MAX_SHOWN_CHARACTERS:
            part = window(hit.text, question.sought, markup.MAX_SHOWN_CHARACTERS - 2, question.wording)
            hit.text = part.ljust(markup.MAX_SHOWN_CHARACTERS + 1)  # So that the link to the whole stays.


def _command(page: reading.Page, viewer: Viewer) -> str:
    """None is offered for a session of which only sub-agents or side files are kept."""
    session = viewer.session(page.about.client, page.about.session)
    if session and not page.about.author and not versions_of(*viewer.files_of(session)):
        return ""
    command = ["mmwctl", "resume" if page.about.author else "restore", page.about.session]
    return shlex.join([*command, *(["--branch", str(page.version)] if page.version > 1 and not page.file else [])])


def _entries(page: reading.Page, session: Session | None, focus: str) -> list[Entry]:
    entries = [Entry(shown.hits, _gist(shown, session)) for shown in page.shown]
    for entry, shown in zip(entries, page.shown, strict=True):
        # A side file is nothing but output, so folding it would hide the whole page.
        is_open = len(entries) == 1 or any(hit.id == focus for hit in entry.hits)
        if is_open and shown.hit.role.startswith("tool"):
            entry.parts = _parts(shown)
    return entries


def session_page(visit: Visit[Visitor]) -> Response:
    """The id is a session's or a message's. `view` says where on the page that message stands."""
    visitor, wanted, view = visit.visitor, visit.request.path_params["id"], visit.asked("view")
    viewer, before = Viewer(visitor.memory, visitor.scope), {"from": 0, "until": _PER_PAGE - 1}.get(view, _CONTEXT)
    page = visitor.team.page(
        viewer,
        wanted,
        before=before,
        after=_PER_PAGE - 1 - before,
        version=visit.number("branch"),
        from_end=view == "end",
        with_files=True,
    )
    focus = "" if view else page.focus
    _around_match(page, question := question_of(visit))
    return visit.render(
        "session.html",
        page=page,
        entries=_entries(page, viewer.session(page.about.client, page.about.session), focus),
        focus=focus,
        branch=page.version if page.version > 1 else 0,
        command=_command(page, viewer),
        needles=needles_of(question),
        longest=markup.MAX_SHOWN_CHARACTERS,
    )


def _step(team: Team, viewer: Viewer, wanted: str) -> tuple[Shown, Hit]:
    if message_id(split_id(wanted)[1]) is not None:
        page = team.page(viewer, wanted, before=0, after=0)
        for shown in page.shown:
            for hit in (each for each in shown.hits if each.id == page.focus):
                return shown, hit
    raise NotFoundError


def call_part(visit: Visit[Visitor]) -> Response:
    shown, _ = _step(
        visit.visitor.team, Viewer(visit.visitor.memory, visit.visitor.scope), visit.asked("ids").partition(",")[0]
    )
    return visit.render("call.html", parts=_parts(shown), needles=[], longest=markup.MAX_SHOWN_CHARACTERS)


def whole_text(visit: Visit[Visitor]) -> Response:
    viewer, wanted = Viewer(visit.visitor.memory, visit.visitor.scope), visit.request.path_params["id"]
    team = visit.visitor.team
    found = viewer.notes.find(wanted) or next(iter(team.versions(wanted)), None) or _step(team, viewer, wanted)[1]
    return PlainTextResponse(found.text.encode(errors="replace"))
