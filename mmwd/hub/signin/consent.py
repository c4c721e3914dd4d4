"""The page on which a person lets an app in, or does not."""

from urllib.parse import urlsplit

from starlette.responses import RedirectResponse, Response

from mmwd.hub.hub import Hub
from mmwd.hub.signin.account import chosen_projects
from mmwd.hub.signin.login import Member
from mmwd.hub.signin.oauth.apps import App, Apps, destination, is_loopback, is_of_an_app, with_query
from mmwd.hub.signin.oauth.grants import Grants, audience_of
from mmwd.hub.team.limited import choices
from mmwd.texts import translatable
from mmwd.web.site import CONTENT_POLICY, PageError, Visit


def _asking(hub: Hub, visit: Visit[Member]) -> tuple[App, str, str]:
    """The app, its redirect and the audience. Anyone can write this page's address, so they are checked here."""
    app, redirect = Apps(hub.storage.db).get(visit.asked("app")), visit.asked("redirect")
    audience = audience_of(visit.asked("resource"), hub.options.url)
    if app is None or not app.may_send_to(redirect) or audience is None or not visit.asked("challenge"):
        raise PageError(400, translatable("This request to connect is not valid. Start again in the app."))
    return app, redirect, audience


def consent_page(hub: Hub, visit: Visit[Member]) -> Response:
    app, redirect, _ = _asking(hub, visit)
    is_local, account = is_loopback(redirect) or is_of_an_app(redirect), visit.visitor.access.account
    hosts = {"host": destination(redirect), "source": urlsplit(app.id).netloc}
    response = visit.render("consent.html", app=app, is_local=is_local, projects=choices(hub.storage, account), **hosts)
    # Browsers hold the whole chain of redirects to form-action, and a callback may redirect onwards.
    response.headers["content-security-policy"] = f"{CONTENT_POLICY} {urlsplit(redirect).scheme}: https:"
    return response


def decide(hub: Hub, visit: Visit[Member]) -> Response:
    app, redirect, audience = _asking(hub, visit)
    answer = {"error": "access_denied"}
    account = visit.visitor.access.account
    if visit.form.get("account", account.name) != account.name:  # Another tab has signed in as someone else.
        return consent_page(hub, visit)
    if visit.form.get("answer") == "allow":
        code = Grants(hub.storage).allow(
            account,
            app.id,
            redirect,
            audience,
            visit.asked("challenge"),
            writes=visit.form.get("access") == "write" and not visit.asked("only"),
            transcripts="transcripts" in visit.form,
            projects=chosen_projects(hub, visit),
        )
        answer = {"code": code}
    state = visit.request.query_params.get("state", "")
    return RedirectResponse(with_query(redirect, **answer, state=state, iss=hub.options.url), 303)
