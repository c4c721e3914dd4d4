"""The pages that only a hub has: connected apps, keys, devices, shares, the audit, the plan, export and forget."""

import secrets
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from starlette.responses import Response, StreamingResponse

from mmwd import clock
from mmwd.errors import NotFoundError
from mmwd.files import private_folder
from mmwd.hub.accounts import audit_words, export_delete
from mmwd.hub.accounts.accounts import new_secret
from mmwd.hub.accounts.audit import KEPT_PER_ACCOUNT
from mmwd.hub.accounts.trail import trail
from mmwd.hub.hub import Hub
from mmwd.hub.signin.login import ACTOR, Member
from mmwd.hub.signin.oauth.apps import Apps, destination
from mmwd.hub.signin.oauth.grants import Grants
from mmwd.hub.sync.devices import Devices
from mmwd.hub.team.granting import Owner
from mmwd.hub.team.limited import choices, limits_named
from mmwd.memory.browse.projects import labels, one_project
from mmwd.memory.erasure import forgetting
from mmwd.memory.erasure.preview import preview
from mmwd.memory.store.items import Items
from mmwd.memory.store.projects.areas import area_of_project
from mmwd.memory.store.projects.extent import Extent
from mmwd.texts import translatable
from mmwd.web.site import PageError, Visit

_MAX_KEYS = 100
_KEY_DAYS = ("30", "90", "365")
_KEY_SHOWN_MS = 60_000
_EVENTS = _CHECKED = 100
_HUB = "hub"


def apps_page(hub: Hub, visit: Visit[Member]) -> Response:
    apps, grants = Apps(hub.storage.db), Grants(hub.storage).of(visit.visitor.access.account)
    rows = [(grant, apps.get(grant.app), destination(grant.redirect)) for grant in grants]
    return visit.render(
        "apps.html", rows=rows, address=f"{hub.options.url}/mcp", research=f"{hub.options.url}/research/mcp"
    )


def revoke_app(hub: Hub, visit: Visit[Member]) -> Response:
    grants = Grants(hub.storage)
    for grant in grants.of(visit.visitor.access.account):
        if grant.id == visit.form.get("revoke"):
            grants.revoke(grant, ACTOR)
    return visit.redirect("/apps?done=1")


def chosen_projects(hub: Hub, visit: Visit[Member]) -> tuple[Extent, ...]:
    names = [value for name, value in visit.form.items() if name.startswith("project")]
    return limits_named(hub.storage, visit.visitor.access.account, names) if names else ()


def keys_page(hub: Hub, visit: Visit[Member], secret: str = "", made: str = "") -> Response:
    account = visit.visitor.access.account
    return visit.render(
        "keys.html",
        keys=[key for key in hub.storage.accounts.keys(account) if not key.revoked],
        devices=Devices(hub.storage.db, account.id).all(),
        projects=choices(hub.storage, account),
        secret=secret,
        made=made,
        once=secrets.token_urlsafe(),
        days=_KEY_DAYS,
        now=clock.now(),
    )


def change_keys(hub: Hub, visit: Visit[Member]) -> Response:
    accounts, account, form = hub.storage.accounts, visit.visitor.access.account, visit.form
    own = [key.id for key in accounts.keys(account) if not key.revoked]
    if "revoke" in form:
        if form["revoke"] in own:
            accounts.revoke_key(form["revoke"], ACTOR)
        return visit.redirect("/keys?done=1")
    # One form makes one key. After a double click the browser shows the second answer, which must have it too.
    seed = f"{visit.visitor.seed} {form.get('once') or secrets.token_urlsafe()}"
    secret, projects = new_secret("person", seed), chosen_projects(hub, visit)
    expires = clock.now() + int(form["days"]) * clock.DAY if form.get("days") in _KEY_DAYS else None
    with hub.storage.db.transaction(account.id):
        if not (key := accounts.key_with(secret)):
            if len(own) >= _MAX_KEYS:
                raise PageError(400, translatable("This account has too many keys. Revoke some first."))
            writes = form.get("access") == "write"
            key, _ = accounts.add_key(
                account.name, writes=writes, expires=expires, projects=projects, actor=ACTOR, seed=seed
            )
    is_fresh = clock.now() < key.created + _KEY_SHOWN_MS and not key.revoked
    return keys_page(hub, visit, secret) if is_fresh else keys_page(hub, visit, made=key.id)


def devices_page(hub: Hub, visit: Visit[Member]) -> Response:
    devices = Devices(hub.storage.db, visit.visitor.access.account.id).all()
    return visit.render("devices.html", devices=devices, address=hub.options.url)


def revoke_device(hub: Hub, visit: Visit[Member]) -> Response:
    account, wanted = visit.visitor.access.account, visit.form.get("revoke", "")
    devices = Devices(hub.storage.db, account.id)
    with hub.storage.db.transaction(account.id):
        if not any(each.id == wanted and each.revoked for each in devices.all()):
            hub.storage.audit.record(account.name, "device_revoked", ACTOR, device=devices.revoke(wanted))
    return visit.redirect("/devices?done=1")


def shares_page(hub: Hub, visit: Visit[Member]) -> Response:
    return visit.render("shares.html", sharing=Owner(hub, visit.visitor.access).overview())


def undo_share(hub: Hub, visit: Visit[Member]) -> Response:
    Owner(hub, visit.visitor.access).undo("", Extent("", ("",), (visit.form.get("undo", ""),)))
    return visit.redirect("/shares?done=1")


def audit_page(hub: Hub, visit: Visit[Member]) -> Response:
    upto = min(visit.number("page") * _EVENTS, 2 * KEPT_PER_ACCOUNT)
    events = trail(hub.storage, visit.visitor.access.account, upto + 1)[::-1]
    return visit.render(
        "audit.html", events=events[upto - _EVENTS : upto], has_more=len(events) > upto, words=audit_words
    )


def plan_page(hub: Hub, visit: Visit[Member]) -> Response:
    account, storage = visit.visitor.access.account, hub.storage
    used, reports = (
        storage.used_bytes(account.id),
        (each.report for each in Devices(storage.db, account.id).all() if not each.revoked),
    )
    is_full = account.max_bytes is not None and (
        used >= account.max_bytes or any(each and each.state == "quota_exceeded" for each in reports)
    )
    org_until = storage.accounts.org_until(account.org)
    return visit.render("plan.html", account=account, used=used, is_full=is_full, org_until=org_until)


def data_page(hub: Hub, visit: Visit[Member]) -> Response:
    account = visit.visitor.access.account.id
    return visit.render("data.html", projects=labels(hub.storage.store(account)), keepers=_keepers(hub, account))


def _keepers(hub: Hub, account: str) -> list[str]:
    """The devices that no erasure reaches any more."""
    devices = Devices(hub.storage.db, account)
    return [*(each.name for each in devices.all() if each.revoked), *devices.gone()]


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        while chunk := file.read(1 << 20):
            yield chunk


def export(hub: Hub, visit: Visit[Member]) -> Response:
    """The file has no name by the time it is sent, so a broken download leaves nothing behind."""
    if hub.storage.is_low_on_disk():
        raise PageError(507, translatable("The hub is low on disk. Its operator must free space."))
    with tempfile.TemporaryDirectory(dir=private_folder(hub.storage.exports)) as folder:
        target = Path(folder) / "export.zip"
        export_delete.export(hub.storage, visit.visitor.access.account.name, None, target, ACTOR)
        headers = {"content-disposition": 'attachment; filename="mmwd-export.zip"'}
        headers["content-length"] = str(target.stat().st_size)
        return StreamingResponse(_chunks(target.open("rb")), headers=headers, media_type="application/zip")


def forget(hub: Hub, visit: Visit[Member]) -> Response:
    """It first shows what would go. It works in every state of a plan."""
    try:
        return _forget(hub, visit)
    except NotFoundError:
        store, shown = (
            hub.storage.store(visit.visitor.access.account.id),
            visit.form.get("shown", "").split()[:_CHECKED],
        )
        is_gone = shown and not (store.ledger.notes_named(shown) or store.archive.sessions_named(shown))
        if "confirmed" in visit.form and is_gone:  # The form was sent twice.
            return visit.redirect("/data?forgotten=1")
        raise


def _forget(hub: Hub, visit: Visit[Member]) -> Response:
    account = visit.visitor.access.account
    order = {name: visit.form.get(name, "").strip() for name in ("id", "project", "before")}
    if bool(order["id"]) == bool(order["project"] or order["before"]):
        raise PageError(400, translatable("Give either an id, or a project, a date or both."))
    with hub.indexes.reading(account.id) as (memory, _):
        items = Items(memory.store)
        if (saved := items.note(order["id"].lower())) and saved.item:
            doomed = forgetting.Doomed(forgetting.new_rule(_HUB), notes=[saved])
        elif order["id"]:
            doomed = forgetting.by_ids(memory, order["id"].replace(",", " ").split(), _HUB)
        else:
            area = (
                area_of_project(one_project(memory.store.projects(), order["project"]))
                if order["project"]
                else frozenset()
            )
            doomed = forgetting.by_rule(memory.store, forgetting.new_rule(_HUB, area, order["before"]))
        if "confirmed" not in visit.form:
            shown = preview(memory, doomed)
            order["shown"] = " ".join(each.id for each in (*shown.sessions, *shown.notes))
            return visit.render("forget.html", shown=shown, order=order, keepers=_keepers(hub, account.id))
        doomed = doomed.only(set(visit.form["shown"].split())) if "shown" in visit.form else doomed
        items.remove([note.item.key for note in doomed.notes if note.item], "forgotten")  # With versions and facts.
        forgetting.forget(memory.store, doomed)
    hub.storage.audit.record(account.name, "erased", ACTOR, sessions=len(doomed.all_sessions), notes=len(doomed.notes))
    hub.janitor.wake()
    hub.changed(account.id)
    return visit.redirect("/data?forgotten=1")
