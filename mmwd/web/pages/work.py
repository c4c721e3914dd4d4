"""What was done: in a session, in a project, and to a file."""

from collections import Counter

from starlette.responses import Response

from mmwd.memory.browse.filters import Filters
from mmwd.memory.browse.projects import list_projects, one_project
from mmwd.memory.browse.recent import recent
from mmwd.memory.browse.views import Viewer
from mmwd.memory.browse.work import usage
from mmwd.memory.browse.work.blame import Target
from mmwd.memory.store.projects.scope import Within
from mmwd.web.site import MISSING, PageError, Visit
from mmwd.web.visitor import Visitor

_TURNS, _CHANGES = 100, 100
_SESSIONS, _NOTES, _FILES = 8, 5, 12


def outline_page(visit: Visit[Visitor]) -> Response:
    """The reader shows it beside the text."""
    visitor, start = visit.visitor, visit.number("start")
    viewer, wanted = Viewer(visitor.memory, visitor.scope), visit.request.path_params["id"]
    made = visitor.team.outline(viewer, wanted, visit.number("branch"), start, _TURNS)
    return visit.render(
        "outline.html",
        outline=made,
        turns=[each for each in made.turns if each.number < start + _TURNS],
        later=start + _TURNS if start + _TURNS <= made.total else 0,
        branch=visit.asked("branch"),
    )


def projects_page(visit: Visit[Visitor]) -> Response:
    memory, scope = visit.visitor.memory, visit.visitor.scope
    cells = usage.cells(memory, Filters(), scope, visit.visitor.zone)
    tokens = {row.key: row.tokens for row in usage.rows_by(cells, "project")}
    last = {cell.project: cell.day for cell in sorted(cells, key=lambda cell: cell.day)}
    projects = sorted(
        list_projects(memory.store, scope), key=lambda each: str(last.get(each.project, "")), reverse=True
    )
    return visit.render("project_list.html", projects=projects, tokens=tokens, last=last)


def project_page(visit: Visit[Visitor]) -> Response:
    visitor, name = visit.visitor, visit.asked("project")
    memory, viewer = visitor.memory, Viewer(visitor.memory, visitor.scope)
    listed = list_projects(memory.store, visitor.scope)
    about = next((each for each in listed if name in (each.project, each.id)), None)
    if not (about or visitor.team.names(viewer.projects, name)):
        raise PageError(404, MISSING)
    checkouts = frozenset(one_project(viewer.projects, about.id).checkouts if about else ())
    readable = Within(checkouts & visitor.scope.checkouts if visitor.scope else checkouts)
    work = recent(memory, Filters(), _SESSIONS, readable)
    notes = (viewer.note(each) for each in viewer.notes.all() if each.folder and each.folder.checkout.id in checkouts)
    return visit.render(
        "project.html",
        name=about.project if about else name,
        about=about,
        total=usage.total(usage.cells(memory, Filters(), readable, visitor.zone)),
        work=[*work, *visitor.team.recent(viewer.projects, name, _SESSIONS // 2)],
        notes=[each for each in notes if not (each.hidden or each.overruled)][:_NOTES],
        files=Counter(path for each in work for path in each.files if not path.startswith("/")).most_common(_FILES),
    )


def file_page(visit: Visit[Visitor]) -> Response:
    """A relative path stands for the files that end so, in the project if one is named."""
    visitor, name = visit.visitor, visit.asked("project")
    scope, path = visitor.scope, visit.asked("path")
    if named := visitor.memory.store.projects().named(name, exact=True) if name else []:
        checkouts = frozenset(each for project in named for each in project.checkouts)
        scope = Within(checkouts & scope.checkouts if scope else checkouts)
    found = visitor.team.blame(Viewer(visitor.memory, scope), Target.parse(path), _CHANGES) if path else None
    return visit.render("file.html", path=path, project=name, blame=found)
