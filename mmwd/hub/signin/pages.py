"""The pages of `mmwctl ui` and the hub's own, behind sign-in."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route, Router
from starlette.types import ASGIApp, Receive, Scope, Send

from mmwd.hub.accounts.accounts import Access
from mmwd.hub.http.addresses import is_from_browser
from mmwd.hub.hub import Hub
from mmwd.hub.refusals import RefusalError
from mmwd.hub.signin import account, consent
from mmwd.hub.signin.login import ACCOUNT_ENTRY, ACTOR, Login, Member
from mmwd.hub.signin.people import PREFIX
from mmwd.hub.sync.devices import Devices
from mmwd.hub.team.colleagues import team_of
from mmwd.memory.store.notes import Provenance
from mmwd.texts import tr, translatable
from mmwd.web.labels import SUBSCRIPTIONS
from mmwd.web.routes import MEMORY_PAGES, common_routes
from mmwd.web.site import FAILED, MISSING, PageError, Site, Visit
from mmwd.web.visitor import DeviceFacts, Guest, SyncFacts, Visitor

_OWN_PAGES: list[tuple[str, str, Callable[[Hub, Visit[Member]], Response]]] = [
    ("GET", "/consent", consent.consent_page),
    ("POST", "/consent", consent.decide),
    ("GET", "/apps", account.apps_page),
    ("POST", "/apps", account.revoke_app),
    ("GET", "/keys", account.keys_page),
    ("POST", "/keys", account.change_keys),
    ("GET", "/devices", account.devices_page),
    ("POST", "/devices", account.revoke_device),
    ("GET", "/shares", account.shares_page),
    ("POST", "/shares", account.undo_share),
    ("GET", "/audit", account.audit_page),
    ("GET", "/plan", account.plan_page),
    ("GET", "/data", account.data_page),
    ("POST", "/export", account.export),
    ("GET", "/forget", account.data_page),  # Where a change of language on the preview comes back to.
    ("POST", "/forget", account.forget),
]
_REFUSALS = {
    402: translatable("The subscription does not allow this now. Export and forget still work, under Account."),
    403: translatable("This account's access has ended. Ask the hub's operator."),
    421: translatable("This hub answers only at the address below. A proxy must pass the Host header on."),
    422: MISSING,
    429: translatable("This account has too many requests in progress. Try again shortly."),
    503: translatable("The hub cannot reach its database just now. Try again shortly."),
    507: translatable("The hub is low on disk. Its operator must free space."),
}
_UNKNOWN_APP = translatable(
    "The hub does not know this app, or the address that it wants you sent to. Remove the connection in the app, and "
    "add it again."
)
_BUSY = translatable("Too many attempts. Try again in a minute.")


class _HubSite(Site):
    def __init__(self, hub: Hub) -> None:
        super().__init__(Path(__file__).parent)
        self._limits = hub.limits

    async def run(self, page: Callable[[Visit[Any]], Response], visit: Visit[Any]) -> Response:
        try:
            if isinstance(visit.visitor, Member):
                return await self._limits.run(visit.visitor.access.account.id, lambda: page(visit))
            return await super().run(page, visit)
        except RefusalError as error:
            raise PageError(error.status, _REFUSALS.get(error.status, FAILED)) from error


def _sync_facts(hub: Hub, access: Access) -> SyncFacts:
    account = access.account
    devices = {each.id: DeviceFacts.registered(each) for each in Devices(hub.storage.db, account.id).all()}
    problems = [] if access.writes else [tr(SUBSCRIPTIONS[account.subscription])]
    return SyncFacts(state="hub", devices=devices, problems=problems)


def _with_memory(hub: Hub, page: Callable[[Visit[Visitor]], Response], visit: Visit[Any]) -> Response:
    """A memory is the hub's to close, so it is held for just as long as the page is made."""
    member: Member = visit.visitor
    access, memory_id = member.access, member.access.account.id
    if not access.reads:
        raise PageError(402, _REFUSALS[402])
    if visit.request.method == "POST":
        hub.storage.require_room(access)
    with hub.indexes.reading(memory_id) as (memory, is_complete):
        visit.visitor = Visitor(
            csrf=member.csrf,
            prefix=member.prefix,
            language=member.language,
            navigation=[ACCOUNT_ENTRY],
            memory=memory,
            is_complete=is_complete,
            team=team_of(hub, access, partial(hub.indexes.aside, memory_id)),
            may_write=access.writes,
            author=Provenance("hub", ACTOR),
            announce_write=partial(hub.changed, memory_id),
            sync_facts=partial(_sync_facts, hub, access),
        )
        return page(visit)


def _missing(_: Visit[Member]) -> Response:
    raise PageError(404, MISSING)


def _refused(status: int, text: str, link: str, visit: Visit[Guest]) -> Response:
    return visit.render("refused.html", status, text=text, link=link)


def _unknown_app(visit: Visit[Guest]) -> Response:
    return _refused(400, _BUSY if visit.asked("busy") else _UNKNOWN_APP, "", visit)


def page_routes(hub: Hub, site: Site, login: Login) -> list[Route]:
    return [
        *(site.route(path, partial(_with_memory, hub, page), login.member, verb) for verb, path, page in MEMORY_PAGES),
        *(site.route(path, partial(page, hub), login.member, verb) for verb, path, page in _OWN_PAGES),
        *common_routes(site, login.guest),
        site.route("/sign-in", login.sign_in_page, login.guest),
        site.route("/sign-in", login.sign_in, login.guest, "POST"),
        site.route("/sign-out", login.sign_out, login.guest, "POST"),
        site.route("/welcome", login.welcome_page, login.guest),
        site.route("/welcome", login.accept, login.guest, "POST"),
        site.route("/unknown-app", _unknown_app, login.guest),
        site.route("/{rest:path}", _missing, login.member),
    ]


def pages_app(hub: Hub, language: str) -> ASGIApp:
    site, login = _HubSite(hub), Login(hub, language)
    router, public = Router(page_routes(hub, site, login)), urlsplit(hub.options.url)

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        scope["scheme"] = public.scheme  # TLS ends at the proxy, and cookies must still be Secure.
        is_static = scope["path"].startswith(f"{PREFIX}/static/")
        try:
            if Headers(scope=scope).get("host", "").lower() != public.netloc and not is_static:
                raise RefusalError(421, f"Open {hub.options.url}/ instead. A proxy must pass the Host header on.")
            await router(scope, receive, send)
        except RefusalError as error:  # From before any page, such as from finding out who this is.
            if not is_from_browser(request := Request(scope)):
                raise
            link = f"{hub.options.url}{PREFIX}/{'sign-in' * (error.status == 403)}"
            page = partial(_refused, error.status, _REFUSALS.get(error.status, FAILED), link)
            await (await site.route("/", page, login.guest).endpoint(request))(scope, receive, send)

    return app
