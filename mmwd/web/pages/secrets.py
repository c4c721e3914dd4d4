"""The secrets that were masked, each with its places."""

from collections import Counter

from starlette.responses import Response

from mmwd.memory.browse.secrets import list_secrets
from mmwd.web.pages.finding import one_page
from mmwd.web.site import Visit
from mmwd.web.visitor import Visitor


def secrets_page(visit: Visit[Visitor]) -> Response:
    every, kind = list_secrets(visit.visitor.memory, visit.visitor.scope), visit.asked("kind")
    secrets, has_more = one_page(visit, (each for each in every if kind in ("", each.kind)))
    kinds = Counter(each.kind for each in every).most_common()
    return visit.render("secrets.html", kinds=kinds, secrets=secrets, has_more=has_more)
