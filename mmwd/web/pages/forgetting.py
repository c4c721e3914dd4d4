"""Forget a session or a note from the local page. A hub has a page of its own at the same address."""

from collections.abc import Callable

from starlette.responses import Response

from mmwd.memory.erasure.preview import Preview
from mmwd.memory.store.items import Items
from mmwd.texts import translatable
from mmwd.web.site import PageError, Visit
from mmwd.web.visitor import Visitor

Forget = Callable[[str, list[str] | None], Preview]  # An id, and what the person agreed to. With None, nothing goes.


def forget_page(forget: Forget, visit: Visit[Visitor]) -> Response:
    """It first shows what would go."""
    wanted = visit.form.get("id", "")
    if (saved := Items(visit.visitor.memory.store).note(wanted)) and saved.item:
        raise PageError(400, translatable("An app saved this on the hub. Forget it there, on the hub's own pages."))
    if "confirmed" not in visit.form:
        return visit.render("forgetting.html", id=wanted, shown=forget(wanted, None))
    gone = forget(wanted, visit.form.get("shown", "").split())
    return visit.redirect("/sessions" if gone.sessions else "/notes", done="forgotten")
