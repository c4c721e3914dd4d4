"""Who a browser is, and the pages on which a person signs in and out."""

import secrets
import threading
import time
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from anyio import to_thread
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from mmwd.hub.accounts.accounts import Access, hashed
from mmwd.hub.http.addresses import address_of
from mmwd.hub.hub import Hub
from mmwd.hub.signin.attempts import Attempts
from mmwd.hub.signin.oauth.apps import with_query
from mmwd.hub.signin.people import BROWSER_DAYS, PASSWORD_LENGTHS, PREFIX, People
from mmwd.hub.sync.devices import Devices
from mmwd.texts import translatable
from mmwd.web.labels import SECTIONS
from mmwd.web.site import PageError, Visit, is_same_secret, set_cookie
from mmwd.web.visitor import Guest

ACTOR = "page"
ACCOUNT_ENTRY = ("/apps", translatable("Account"))
_NO_INVITATION = translatable("This invitation is used up or has expired. Ask the hub's operator for a new one.")
_FREE_TRIES, _FREE_WINDOW_S = 10, 900
_PACE_S, _IN_LINE = 2, 4
_KNOWN_COOKIE, _KNOWN_DAYS = "mmw_known", 365


@dataclass(frozen=True, kw_only=True)
class Member(Guest):
    access: Access
    seed: str = field(repr=False)  # A secret of this sign-in, which no page shows.


class Login:
    def __init__(self, hub: Hub, language: str) -> None:
        self._hub, self._language, self._people = hub, language, People(hub.storage)
        self._free = Attempts(hub.storage.db, "sign in", _FREE_TRIES, _FREE_WINDOW_S)
        self._paced = Attempts(hub.storage.db, "sign in slowly", 1, _PACE_S)
        self._line = threading.Semaphore(_IN_LINE)
        # The prefix keeps sibling domains from planting one. On loopback, the path keeps it from apps' callbacks.
        is_https = urlsplit(hub.options.url).scheme == "https"
        self._cookie_name, self._cookie_path = ("__Host-mmw_hub", "/") if is_https else ("mmw_hub", PREFIX)

    def _cookie(self, request: Request) -> str:
        """A stranger gets one too."""
        given = request.cookies.get(self._cookie_name)
        return str(request.scope.setdefault("browser", given or secrets.token_urlsafe(32)))

    def _browser(self, request: Request) -> str:
        """The part of the cookie that outlasts signing in and out, so that the forms in older tabs go on working."""
        return self._cookie(request).partition(".")[0][:64]

    def _with_cookie(self, visit: Visit[Guest], response: Response, value: str = "") -> Response:
        cookie = value or self._cookie(visit.request)
        set_cookie(visit.request, response, self._cookie_name, cookie, self._cookie_path, BROWSER_DAYS, "lax")
        return response

    async def guest(self, request: Request) -> Guest:
        return Guest(csrf=hashed(f"csrf {self._browser(request)}"), prefix=PREFIX, language=self._language)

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
            seed=hashed(f"seed {self._cookie(request)}"),
        )

    def _let_in(self, visit: Visit[Guest], name: str, cookie: str) -> Response:
        self._people.sign_out(self._cookie(visit.request))
        storage, wanted = self._hub.storage, visit.asked("next")
        if not wanted.startswith(f"{PREFIX}/") or wanted == f"{PREFIX}/":
            account = storage.accounts.named(name).id
            is_new = not (Devices(storage.db, account).all() or storage.store(account).archive.counters().seq)
            wanted = f"{PREFIX}/devices" if is_new else f"{PREFIX}/"
        response = RedirectResponse(wanted, 303)
        set_cookie(visit.request, response, _KNOWN_COOKIE, self._people.mark_of(name), PREFIX, _KNOWN_DAYS)
        return self._with_cookie(visit, response, cookie)

    def _may_try(self, caller: str) -> bool:
        """Past its free tries a caller is slowed, and never shut out: the owner may share a stranger's address."""
        if self._free.take(caller):
            return True
        if not self._line.acquire(blocking=False):
            return False
        try:
            deadline = time.monotonic() + _IN_LINE * _PACE_S
            while not (is_turn := self._paced.take(caller)) and time.monotonic() < deadline:
                time.sleep(0.1)
            return is_turn
        finally:
            self._line.release()

    def sign_in_page(self, visit: Visit[Guest], status: int = 200, problem: str = "") -> Response:
        return self._with_cookie(visit, visit.render("sign_in.html", status, problem=problem))

    def sign_in(self, visit: Visit[Guest], failure: PageError | None = None) -> Response:
        name = visit.form.get("name", "").strip().lower()
        is_known = is_same_secret(visit.request.cookies.get(_KNOWN_COOKIE, ""), self._people.mark_of(name))
        caller = f"known {name}" if is_known else address_of(visit.request)
        if not self._may_try(caller):
            return self.sign_in_page(visit, 429, translatable("Too many attempts. Try again in a minute."))
        password = visit.form.get("password", "")[: PASSWORD_LENGTHS.stop]
        cookie = self._people.sign_in_by_password(name, password, self._browser(visit.request))
        if failure and not cookie:
            raise failure
        if not cookie:
            return self.sign_in_page(visit, 403, translatable("The account name or the password is wrong."))
        self._free.give_back(caller)
        return self._let_in(visit, name, cookie)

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
            return self.sign_in(visit, PageError(404, _NO_INVITATION))  # The same form may have come just before.
        return self._let_in(visit, account.name, self._people.sign_in(account, self._browser(visit.request)))
