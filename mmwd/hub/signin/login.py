"""Who a browser is, and the pages on which a person signs in and out."""

import secrets
from dataclasses import dataclass
from urllib.parse import urlsplit

from anyio import to_thread
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from mmwd.hub.accounts.accounts import Access, hashed
from mmwd.hub.hub import Hub
from mmwd.hub.signin.attempts import Attempts
from mmwd.hub.signin.oauth.apps import with_query
from mmwd.hub.signin.people import BROWSER_DAYS, PASSWORD_LENGTHS, PREFIX, People
from mmwd.texts import translatable
from mmwd.web.labels import SECTIONS
from mmwd.web.site import PageError, Visit, set_cookie
from mmwd.web.visitor import Guest

ACTOR = "page"
ACCOUNT_ENTRY = ("/apps", translatable("Account"))
_NO_INVITATION = translatable("This invitation is used up or has expired. Ask the hub's operator for a new one.")
_TRIES_PER_NAME, _NAME_WINDOW_S, _TRIES_A_MINUTE = 10, 900, 120


@dataclass(frozen=True, kw_only=True)
class Member(Guest):
    access: Access


class Login:
    def __init__(self, hub: Hub, language: str) -> None:
        self._hub, self._language, self._people = hub, language, People(hub.storage)
        self._by_name = Attempts(hub.storage.db, "sign in as", _TRIES_PER_NAME, _NAME_WINDOW_S)
        self._by_anyone = Attempts(hub.storage.db, "sign in", _TRIES_A_MINUTE, 60)
        # The prefix keeps sibling domains from planting one. On loopback, the path keeps it from apps' callbacks.
        is_https = urlsplit(hub.options.url).scheme == "https"
        self._cookie_name, self._cookie_path = ("__Host-mmw_hub", "/") if is_https else ("mmw_hub", PREFIX)

    def _cookie(self, request: Request) -> str:
        """A stranger gets one too, which the sign-in form's token is tied to."""
        given = request.cookies.get(self._cookie_name)
        return str(request.scope.setdefault("browser", given or secrets.token_urlsafe(32)))

    def _with_cookie(self, visit: Visit[Guest], response: Response, value: str = "") -> Response:
        cookie = value or self._cookie(visit.request)
        set_cookie(visit.request, response, self._cookie_name, cookie, self._cookie_path, BROWSER_DAYS, "lax")
        return response

    async def guest(self, request: Request) -> Guest:
        return Guest(csrf=hashed(f"csrf {self._cookie(request)}"), prefix=PREFIX, language=self._language)

    async def member(self, request: Request) -> Member | Response:
        account = await to_thread.run_sync(self._people.signed_in, self._cookie(request))
        if account is None:
            wanted = f"{request.url.path}?{request.url.query}".rstrip("?") if request.method == "GET" else ""
            return RedirectResponse(with_query(f"{PREFIX}/sign-in", next=wanted), 303)
        self._hub.limits.accounts.spend(account.id)
        return Member(
            csrf=(await self.guest(request)).csrf,
            prefix=PREFIX,
            language=self._language,
            navigation=(*SECTIONS, ACCOUNT_ENTRY),
            access=Access(account, ACTOR, may_write=True),
        )

    def _let_in(self, visit: Visit[Guest], name: str, cookie: str) -> Response:
        self._by_name.forgive(name)
        wanted = visit.asked("next")
        response = RedirectResponse(wanted if wanted.startswith(f"{PREFIX}/") else f"{PREFIX}/", 303)
        return self._with_cookie(visit, response, cookie)

    def sign_in_page(self, visit: Visit[Guest], status: int = 200, problem: str = "") -> Response:
        return self._with_cookie(visit, visit.render("sign_in.html", status, problem=problem))

    def sign_in(self, visit: Visit[Guest]) -> Response:
        name = visit.form.get("name", "").strip().lower()
        if not (self._by_anyone.take() and self._by_name.take(name)):
            return self.sign_in_page(visit, 429, translatable("Too many attempts. Try again in 15 minutes."))
        cookie = self._people.sign_in_by_password(name, visit.form.get("password", "")[: PASSWORD_LENGTHS.stop])
        return (
            self._let_in(visit, name, cookie)
            if cookie
            else self.sign_in_page(visit, 403, translatable("The account name or the password is wrong."))
        )

    def sign_out(self, visit: Visit[Guest]) -> Response:
        self._people.sign_out(self._cookie(visit.request))
        return visit.redirect("/sign-in")

    def welcome_page(self, visit: Visit[Guest], problem: str = "") -> Response:
        """Looking does not use the link up, since chat apps fetch links to preview them."""
        if (account := self._people.invited(visit.asked("invitation"))) is None:
            raise PageError(404, _NO_INVITATION)
        values = {"name": account.name, "problem": problem, "lengths": PASSWORD_LENGTHS}
        return self._with_cookie(visit, visit.render("welcome.html", 400 if problem else 200, **values))

    def accept(self, visit: Visit[Guest]) -> Response:
        invitation, password = visit.asked("invitation"), visit.form.get("password", "")
        if len(password) not in PASSWORD_LENGTHS:
            return self.welcome_page(
                visit, translatable("Use {least} to {most} characters. A few words in a row work well.")
            )
        if password != visit.form.get("again"):
            return self.welcome_page(visit, translatable("The two passwords differ. Type them again."))
        if not (self._people.invited(invitation) and (account := self._people.accept(invitation, password))):
            raise PageError(404, _NO_INVITATION)
        return self._let_in(visit, account.name, self._people.sign_in(account))
