"""Which page is at which address."""

from collections.abc import Callable

from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import Route

from mmwd.web.pages import finding, notes, overview, reader, secrets, work
from mmwd.web.site import HERE, PREFERENCES, Identify, Site, Visit, secured, set_cookie
from mmwd.web.visitor import Guest, Visitor

MEMORY_PAGES: list[tuple[str, str, Callable[[Visit[Visitor]], Response]]] = [
    ("GET", "/", finding.search_page),
    ("GET", "/sessions", finding.sessions_page),
    ("GET", "/read/{id}", reader.session_page),
    ("GET", "/outline/{id}", work.outline_page),
    ("GET", "/projects", work.projects_page),
    ("GET", "/project", work.project_page),
    ("GET", "/file", work.file_page),
    ("GET", "/call", reader.call_part),
    ("GET", "/text/{id}", reader.whole_text),
    ("GET", "/notes", notes.notes_page),
    ("POST", "/notes", notes.change_notes),
    ("GET", "/item", notes.item_page),
    ("GET", "/activity", overview.activity_page),
    ("GET", "/secrets", secrets.secrets_page),
    ("GET", "/sync", overview.sync_page),
]


async def _static(request: Request) -> Response:
    file = HERE / "static" / request.url.path.rpartition("/")[2]
    return secured(FileResponse(file, headers={"cache-control": "private, max-age=600"}))


def _prefer(visit: Visit[Guest]) -> Response:
    response = visit.go_back()
    for name, choices in PREFERENCES.items():
        if visit.form.get(name) in choices:
            set_cookie(visit.request, response, f"mmw_{name}", visit.form[name], "/", days=365, sites="lax")
    return response


def common_routes(site: Site, identify: Identify[Guest]) -> list[Route]:
    """What base.html needs, whether or not anyone has signed in."""
    files = [Route(f"/static/{file.name}", _static) for file in (HERE / "static").iterdir()]
    return [*files, site.route("/prefer", _prefer, identify, "POST")]


def memory_routes(site: Site, identify: Identify[Visitor]) -> list[Route]:
    return [site.route(path, page, identify, method) for method, path, page in MEMORY_PAGES]
