"""What every page shares: templates, texts, security headers, the check on forms, and error pages."""

import contextvars
import hmac
import secrets
from collections.abc import Awaitable, Callable
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Generic, Literal, TypeVar
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

import jinja2
from anyio import to_thread
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route

from mmwd import clock, work_words
from mmwd.clients import CLIENTS
from mmwd.errors import NotFoundError, UsageError
from mmwd.logs import describe, log
from mmwd.memory.browse.prose import without_markdown
from mmwd.texts import LANGUAGES, number, plural, size, speak_to, tr, translatable
from mmwd.web import labels, markup
from mmwd.web.bodies import read_up_to
from mmwd.web.once import FIELD, Forms
from mmwd.web.visitor import Guest, Visitor

MAX_FORM_BYTES = 1_300_000  # The longest note, were it all four-byte characters.
MAX_PAGE_NUMBER = 1_000_000
CONTENT_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; frame-ancestors 'none'; form-action 'self'"
)
HEADERS = {
    "content-security-policy": CONTENT_POLICY,
    "x-content-type-options": "nosniff",
    "x-dns-prefetch-control": "off",
    "referrer-policy": "same-origin",  # With none at all, browsers send our own forms as `Origin: null`.
    "cross-origin-resource-policy": "same-origin",
    "cache-control": "no-store",
}
PREFERENCES = {"language": LANGUAGES, "theme": ("auto", "light", "dark")}
HERE = Path(__file__).parent

G = TypeVar("G", bound=Guest)
Identify = Callable[[Request], Awaitable[G | Response]]  # A response turns the request away.


MISSING = translatable("There is nothing at this address. It may have been forgotten; try a search.")
FAILED = translatable("mmwd failed to make this page. Its log says where.")
_FORGED = translatable("This form did not come from this page, or is too old. Reload the page and try again.")


class PageError(Exception):
    def __init__(self, status: int, text: str) -> None:
        """`text` is in English, and is translated when it is shown."""
        self.status, self.text = status, text


def secured(response: Response) -> Response:
    """A header that a page has set itself stays."""
    for name, value in HEADERS.items():
        response.headers.setdefault(name, value)
    return response


def is_same_secret(given: str, expected: str) -> bool:
    return bool(expected) and hmac.compare_digest(given.encode(errors="replace"), expected.encode())


def is_foreign(request: Request) -> bool:
    origin = request.headers.get("origin")
    return origin is not None and origin.partition("://")[2] != request.headers.get("host")


def set_cookie(
    request: Request,
    response: Response,
    name: str,
    value: str,
    path: str,
    days: int = 0,
    sites: Literal["strict", "lax"] = "strict",
) -> None:
    """Without `days`, it lasts until the browser closes. Only a lax one comes with a link from another site."""
    is_secure = request.url.scheme == "https"
    response.set_cookie(name, value, days * 86_400 or None, path=path, secure=is_secure, httponly=True, samesite=sites)


class Visit(Generic[G]):
    """One request, as a page's function sees it."""

    def __init__(self, site: "Site", request: Request, visitor: G) -> None:
        self._site, self.request, self.visitor = site, request, visitor
        self.form: dict[str, str] = {}
        self.language = self._preferred("language") or visitor.language

    def _preferred(self, name: str) -> str:
        value = self.request.cookies.get(f"mmw_{name}", "")
        return value if value in PREFERENCES[name] else ""

    def time(self, iso: str) -> str:
        return datetime.fromisoformat(iso).astimezone(self.visitor.zone).strftime(tr("%Y-%m-%d %H:%M"))

    def asked(self, name: str) -> str:
        return self.request.query_params.get(name, "").strip()

    def number(self, name: str, default: int = 1) -> int:
        given = self.asked(name) or str(default)
        if not (given.isdecimal() and len(given) < 10 and 1 <= int(given) <= MAX_PAGE_NUMBER):
            raise PageError(
                400, translatable("A number in this address is out of range. Go back and follow the link again.")
            )
        return int(given)

    def url(self, path: str, /, **query: object) -> str:
        given = urlencode({name: value for name, value in query.items() if value})
        return f"{self.visitor.prefix}{path}{'?' if given else ''}{given}"

    def varied(self, **changes: object) -> str:
        """This page's address, with other values in its query."""
        kept = {name: value for name, value in self.request.query_params.items() if name not in ("page", "done")}
        return f"?{urlencode({name: value for name, value in (kept | changes).items() if value})}"

    def render(self, template: str, status: int = 200, /, **values: object) -> Response:
        html = self._site.templates.get_template(template).render(
            visit=self,
            visitor=self.visitor,
            has_memory=isinstance(self.visitor, Visitor),
            url=self.url,
            theme=self._preferred("theme") or "auto",
            **values,
        )
        return HTMLResponse(html.encode(errors="replace"), status)

    def redirect(self, path: str, /, **query: object) -> Response:
        return RedirectResponse(self.url(path, **query), 303)

    def go_back(self, done: str = "", place: str = "") -> Response:
        """To the page that the form was on. `done` is one of `labels.DONE`, and `place` an id on that page."""
        came = urlsplit(self.request.headers.get("referer", ""))
        is_ours = came.path.startswith(self.url("/")) and not came.path.startswith(("//", "/\\"))
        query = urlencode(dict(parse_qsl(came.query)) | ({"done": done} if done else {}))
        address = came._replace(scheme="", netloc="", query=query, fragment=quote(place)).geturl()
        return RedirectResponse(address, 303) if is_ours else self.redirect("/")

    def read_form(self, body: bytes) -> None:
        if is_foreign(self.request):
            raise PageError(403, _FORGED)
        if len(body) > MAX_FORM_BYTES:
            raise PageError(413, translatable("The form is too large. Send less text."))
        self.form = {name: value.replace("\r\n", "\n") for name, value in parse_qsl(body.decode(errors="replace"))}
        if not is_same_secret(self.form.get("csrf", ""), self.visitor.csrf):
            raise PageError(403, _FORGED)

    def explain(self, error: Exception) -> Response:
        match error:
            case PageError():
                status, text, detail = error.status, error.text, ""
            case NotFoundError():
                status, text, detail = 404, MISSING, ""
            case UsageError():
                status, text, detail = (
                    400,
                    translatable("Something in the request cannot be used. Correct it and try again."),
                    str(error),
                )
            case _:
                log("page_failed", "error", error=describe(error))
                status, text, detail = 500, FAILED, ""
        return self.render("error.html", status, text=text, detail=detail)


class Site:
    def __init__(self, *folders: Path) -> None:
        """Each folder adds its `templates/` to the built-in ones, and wins over them."""
        self._forms = Forms()
        self.templates = jinja2.Environment(
            loader=jinja2.FileSystemLoader([folder / "templates" for folder in (*folders, HERE)]),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )
        self.templates.globals["clients"] = {name: client.title for name, client in CLIENTS.items()}
        self.templates.globals.update(
            tr=tr, plural=plural, number=number, size=size, nonce=partial(secrets.token_hex, 8)
        )
        words = vars(labels) | vars(work_words)
        self.templates.globals.update({name: each for name, each in words.items() if name.isupper()})
        self.templates.filters.update(
            markdown=markup.markdown,
            prose=without_markdown,
            with_marks=markup.with_marks,
            plain=markup.plain,
            short_project=markup.short_project,
            iso=clock.to_iso,
        )
        for name in self.templates.list_templates():  # Compiled now, and not while someone waits for a page.
            self.templates.get_template(name)

    async def run(self, page: Callable[[Visit[G]], Response], visit: Visit[G]) -> Response:
        """A host that shares out its threads overrides this."""
        return await to_thread.run_sync(page, visit)

    def route(
        self, path: str, page: Callable[[Visit[G]], Response], identify: Identify[G], method: str = "GET"
    ) -> Route:
        """`page` runs in a worker thread. A POST reaches it only from this origin, with the visitor's token."""

        def translated(make: Callable[[Visit[G]], Response], visit: Visit[G]) -> Response:
            context = contextvars.copy_context()  # The thread may answer someone else next.
            context.run(speak_to, {"MMW_LANG": visit.language})
            return context.run(make, visit)

        async def answer(request: Request) -> Response:
            try:  # First, since a slow sender may be signed out or deleted by the time that the form is whole.
                body = await read_up_to(request, MAX_FORM_BYTES) if method == "POST" else b""
            except ClientDisconnect:
                return Response(status_code=400)
            visitor = await identify(request)
            if isinstance(visitor, Response):
                return secured(visitor)
            visit = Visit(self, request, visitor)
            try:
                if method == "POST":
                    visit.read_form(body)
                act = partial(self.run, partial(translated, page), visit)
                return secured(await (self._forms.once(body, act) if FIELD in visit.form else act()))
            except Exception as error:
                return secured(translated(partial(Visit.explain, error=error), visit))

        return Route(path, answer, methods=[method])
