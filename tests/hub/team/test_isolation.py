"""Every route, page and tool is walked by each kind of reader, and shows only what that reader was granted."""

import html
import re
from collections import Counter
from contextlib import ExitStack
from types import SimpleNamespace

import msgspec
import pytest

from mmwd.hub.app import make_app
from mmwd.hub.db.deletion import MEMORY_TABLES
from mmwd.hub.db.storage import Storage
from mmwd.hub.hub import Hub as Parts
from mmwd.hub.mcp.research import ResearchTools
from mmwd.hub.memory_api.operations import OPERATIONS
from mmwd.hub.memory_api.operations import TOOLS as SERVICE_TOOLS
from mmwd.hub.options import Options
from mmwd.hub.signin.login import Login
from mmwd.hub.signin.oauth.grants import Grants
from mmwd.hub.signin.pages import page_routes
from mmwd.hub.signin.people import People
from mmwd.hub.team.limited import limits_named
from mmwd.mcp.tools import TOOLS
from mmwd.memory.browse.filters import Filters
from mmwd.memory.store.entries import ForgetNote, ForgetSession, NoteMark, Regrouping, Rule
from mmwd.memory.team import questions
from mmwd.sync import wire
from mmwd.web.site import Site
from tests.hub.team.company import CALLER, Member, extent, folder, storage_of, turn
from tests.hub.test_isolation import SIGN_IN, WITHOUT_DATA
from tests.rig.hub import Hub

# Each thing of Ann's has a mark, which is in no request.
SHOP_SESSION, SHOP_NOTE, BILLING_NOTE, PRIVATE = "markshopsession", "markshopnote", "markbillingnote", "xylophone"
MARKS = {SHOP_SESSION, SHOP_NOTE, BILLING_NOTE, PRIVATE}
SHOP, BILLING, DIARY = folder("shop", 1), folder("billing", 2), folder(f"{PRIVATE}-diary", 3)
NAMES = [SHOP.checkout.remote, BILLING.checkout.remote]
PAGES_WITHOUT_DATA = {"/prefer", "/sign-in", "/sign-out", "/welcome", "/consent", "/unknown-app", "/{rest:path}"}


def fill(ann):
    """Gives the ids of what is hers: those that some reader may see, and the others."""
    shown = [
        "5hared-session",
        ann.session("5hared-session", [SHOP], turn("5hared-session", SHOP, f"walrus {SHOP_SESSION}")),
    ]
    shown += [
        ann.note(f"walrus {SHOP_NOTE}", SHOP, fact_key="k", source_id="f", source_hash="1", session="5ecret-diary")
    ]
    shown += [ann.note(f"walrus {BILLING_NOTE}", BILLING)]
    text = f"walrus {PRIVATE}"
    held = turn("5ecret-held", SHOP, text)
    sessions = {
        "5ecret-held": ([SHOP], held),
        "5ecret-unmarked-fork": ([SHOP], held.replace(b"5ecret-held", b"5ecret-unmarked-fork")),
        "5ecret-diary": ([DIARY], turn("5ecret-diary", DIARY, text)),
        "5ecret-fork": ([SHOP], turn("5ecret-fork", SHOP, text, forkedFrom={"sessionId": "5ecret-diary"})),
        "5ecret-both": ([SHOP, DIARY], turn("5ecret-both", SHOP, text)),
        "5ecret-billing": ([BILLING], turn("5ecret-billing", BILLING, text)),
    }
    private = [each for id, (places, data) in sessions.items() for each in (id, ann.session(id, places, data))]
    private += [ann.note(text, place, fact_key="k", source_id="f", source_hash="1") for place in (DIARY, None)]
    private.append(hidden := ann.note(text, SHOP, fact_key="k"))
    ann.push(NoteMark("hide", hidden, "hidden", True, 1, 1 << 41))
    ann.share(SHOP, hold=["5ecret-held"])
    ann.share(BILLING, sessions=False)
    return shown, private


@pytest.fixture(scope="module", params=["sqlite", "two replicas"])
def company(request, tmp_path_factory):
    """Changes go to the first hub, and readers ask the last."""
    url = "" if request.param == "sqlite" else request.getfixturevalue("postgres_server").new_database()
    with ExitStack() as stack:
        hubs = [stack.enter_context(Hub(tmp_path_factory.mktemp("hub"), url)) for _ in range(1 + bool(url))]
        for hub in hubs:
            hub.start("--user-rate", "0", "--account-rate", "0")
        storage = stack.enter_context(storage_of(hubs[0]))
        orgs = {"ann": "acme", "member": "acme", "former": "acme", "outsider": "rival"}
        people = {name: Member(hubs[0], storage, name, org) for name, org in orgs.items()}
        shown, private = fill(people["ann"])
        for name in ("former", "outsider"):
            people[name].note(f"walrus {PRIVATE}" if name == "former" else "walrus", SHOP, fact_key="k")
            people[name].share(SHOP, org=orgs[name])
        limited = {
            (name, project): storage.accounts.add_key(
                name, projects=limits_named(storage, storage.accounts.named(name), [project])
            )[1]
            for name, project in (("ann", "shop"), ("member", "billing"))
        }
        assert SHOP_SESSION in hubs[-1].client(people["former"].key).text("search", query="walrus")
        assert PRIVATE in hubs[-1].client(people["member"].key).text("search", query="walrus")
        storage.change_account("former", org=None)
        merge = Regrouping("merge", "merge", 1, (SHOP.checkout.id, DIARY.checkout.id, BILLING.checkout.id))
        people["ann"].push(merge, Regrouping("rename", "rename", 2, (SHOP.checkout.id,), f"{PRIVATE} and all"))
        yield SimpleNamespace(
            hub=hubs[-1], storage=storage, people=people, limited=limited, shown=shown, private=private
        )


def tool_calls(ids):
    calls = {
        "search": [
            {"query": "walrus", "limit": 50},
            {"query": "walrus", "project": "shop"},
            {"query": "walrus", "project": "diary"},
        ],
        "recent": [{"limit": 20}, {"project": "diary"}, {"file": "walrus.py"}],
        "blame": [{"path": "walrus.py", "limit": 1}, {"path": "/work/shop/walrus.py:1"}],
        "read": [{"id": id} for id in (*ids, "5", "ann:5ecret", "n-")],
        "outline": [{"id": id} for id in ids if "n-" not in id],
        "remember": [{"content": "walrus", "fact_key": "k"}],
        "validate_memory": [{"source_id": "f", "current_source_hash": "1"}],
        "forget": [{"memory_id": id} for id in ids if "n-" in id] + [{"source_id": "f"}],
    }
    calls["search"] += [{"query": "walrus", "session": id} for id in ("5ecret", "5ecret-held")]
    assert calls.keys() == TOOLS.keys()
    assert ResearchTools.tools.keys() == {"search", "fetch"}
    yield from (("/mcp", name, each) for name, bodies in calls.items() for each in bodies)
    yield "/research/mcp", "search", {"query": "walrus"}
    yield from (("/research/mcp", "fetch", {"id": id}) for id in ids)
    yield from (("/v1/mcp", name, {"query": "walrus"} if name == "memory_search" else {}) for name in SERVICE_TOOLS)


def device_calls(ids):
    asked = [
        questions.Search("walrus", Filters(), 100),
        questions.Search("walrus", Filters(project="diary", session="5ecret"), 100),
        questions.Latest(100),
        questions.Listed(Filters(), 100, False),
        questions.Listed(Filters(session="5ecret"), 100, False),
        questions.Listed(Filters(project="diary", file="walrus.py"), 100, True),
        questions.StandingNotes(100),
        questions.Changed("walrus.py", 0, "", False, 100),
        *(questions.Read(id, 9, 9, with_files=True) for id in ids),
        *(each for id in ids for each in (questions.Skim(id, 1, 1, None), questions.Versions(id), questions.Copy(id))),
    ]
    assert set(map(type, asked)) == set(questions.Ask.__annotations__["question"].__args__)
    yield from (("ask", questions.Ask([*NAMES, "diary"], each)) for each in asked)
    yield "share", wire.ShareCall()
    yield "share", wire.ShareCall(wire.Share(extent(SHOP), True), is_preview=True)
    yield "share", wire.ShareCall(undo=wire.Undo("billing", extent(BILLING)), release=[wire.Named("5ecret-held", True)])
    yield "audit", wire.AuditCall(1000)
    yield "account", wire.AccountCall()
    yield "enrol", wire.EnrolCall(CALLER, is_stored_key=True)
    yield "changes", wire.ChangesCall(CALLER, 0)
    yield "wait", wire.ChangesCall(CALLER, 1 << 40)
    yield "fetch", wire.FetchCall(CALLER, [(branch, 0) for branch in range(30)])
    yield "preview", wire.PreviewCall(CALLER, Rule("z", 1 << 45, before=1 << 45))
    notes = [ForgetNote(f"x{id[-12:]}", id.removeprefix("ann:")) for id in ids if "n-" in id]
    yield "push", wire.PushCall(CALLER, [*notes, ForgetSession("y", "claude", "5hared-session")])


def ask_routes(client, ids):
    """Gives the route, what was asked, and the answer."""
    for path, name, arguments in tool_calls(ids):
        client.mcp_path = path
        yield path, str(arguments), client.call(name, **arguments)
    for name, call in device_calls(ids):
        yield wire.PREFIX + name, str(call), client.sync(name, call)
    yield "/v1/me", "", client.get("/v1/me")
    yield from ((f"/v1/memory/{each.name}", "", client.route(each.name, query="walrus")) for each in OPERATIONS)


def ask_pages(client, ids, routes):
    """A page that only shows is walked with whatever its address can take. Each form must be named here."""
    forms = {
        "/notes": [{action: id} for action in ("hide", "settle", "unhide") for id in ids if "n-" in id],
        "/forget": [{"id": id} | more for id in ids[:4] for more in ({}, {"confirmed": "yes"})],
        "/shares": [{"undo": BILLING.checkout.id}],
        "/export": [{}],
        **{path: [{"revoke": "nothing"}] for path in ("/apps", "/keys", "/devices")},
    }
    csrf = re.search(r'name="csrf" value="([^"]+)"', client.get("/my/keys").text)[1]
    for route in (each for each in routes if each.path not in PAGES_WITHOUT_DATA and "/static/" not in each.path):
        if "POST" in route.methods:
            for form in forms[route.path]:
                yield route.path, str(form), client.post(f"/my{route.path}", data={"csrf": csrf, **form})
            continue
        takes_id = "{" in route.path or route.path in ("/notes", "/call", "/item")
        asked = [{"id": id, "ids": id} for id in ids] if takes_id else [{"project": "shop"}, {"project": "diary"}]
        for query in [*asked, {}]:
            path = re.sub(r"\{.*\}", query.get("id", "shop"), route.path)
            query |= {"q": "walrus", "path": "walrus.py"}
            yield route.path, str(query), client.get(f"/my{path}", params=query)


def ann_holds(company):
    db, ann = company.storage.db, company.storage.accounts.named("ann").id
    held = {
        table: set(db.rows(f"SELECT * FROM {table} WHERE memory = ?", ann))
        for table in set(MEMORY_TABLES) - {"memories", "witnesses", "registrations"}
    }
    return held, db.rows("SELECT * FROM shares WHERE account = ?", ann)


def marks_in(answers, private):
    """Where each mark shows. A private id counts as one, unless the request named it."""
    found = Counter()
    for route, asked, answer in answers:
        assert answer.status_code < 500, (route, asked)
        assert b'"code":-32603' not in answer.content, (route, asked)
        text = html.unescape(answer.content.decode(errors="replace"))
        found.update((mark, route, asked) for mark in MARKS if mark in text)
        ids = (each for each in private if not each.startswith("m") and each not in asked)
        found.update((PRIVATE, route, asked) for each in ids if each in text)
        assert not re.search(r"\d+ earlier|\d+ sessions start|More than one note", text) or "'n-'" in asked, (
            route,
            asked,
        )
    return found


def app_of(company, name, *projects, transcripts):
    storage, account = company.storage, company.storage.accounts.named(name)
    limits = limits_named(storage, account, projects)
    code = Grants(storage).allow(
        account, f"app{projects}", "", "", "", writes=True, transcripts=transcripts, projects=limits
    )
    return Grants(storage).exchange(code, "code", True, Options())[0]


@pytest.fixture(scope="module")
def routes(tmp_path_factory):
    hub = Parts(Storage(tmp_path_factory.mktemp("empty")), Options())
    yield make_app(hub).routes, page_routes(hub, Site(), Login(hub, "en"))
    hub.storage.db.close()


def every_id(company, author="ann:"):
    """A message's or a note's id names its author, but in the owner's own memory."""
    return [author * each.startswith(("m", "n-")) + each for each in (*company.shown, *company.private)]


@pytest.mark.parametrize(("name", "granted"), [("outsider", set()), ("former", set()), ("member", MARKS - {PRIVATE})])
def test_a_person_sees_only_what_was_shared_with_them_and_changes_none_of_it(company, routes, name, granted):
    if name == "former":  # Their own note has served to show that their share ended too.
        former = company.storage.store(company.storage.accounts.named(name).id)
        assert PRIVATE not in company.hub.client(company.people["member"].key).text("search", query="walrus")
        company.people[name].push(*(ForgetNote("own", each.id) for each in former.ledger.notes_starting("n-")))
    before, ids, client = ann_holds(company), every_id(company), company.hub.client(company.people[name].key)
    answers = list(ask_routes(client, ids))
    served = {each.path for each in routes[0] if not SIGN_IN.fullmatch(each.path)}
    assert served - WITHOUT_DATA == {route for route, _, _ in answers}
    client.cookies["mmw_hub"] = People(company.storage).sign_in(company.storage.accounts.named(name), "browser")
    answers += ask_pages(client, ids, routes[1])
    found = marks_in(answers, company.private)
    assert [each for each in found if each[0] not in granted] == []
    for route in ("/mcp", "/research/mcp", f"{wire.PREFIX}ask", "/") if granted else ():
        assert {mark for mark, where, _ in found if where == route} == granted
    assert ann_holds(company) == before


@pytest.mark.parametrize(
    ("bearer", "granted"),
    [
        (lambda company: company.limited["member", "billing"], {BILLING_NOTE}),
        (lambda company: app_of(company, "member", transcripts=False), {SHOP_NOTE, BILLING_NOTE}),
        (lambda company: app_of(company, "member", "shop", transcripts=True), {SHOP_SESSION, SHOP_NOTE}),
        (lambda company: company.limited["ann", "shop"], {SHOP_SESSION, SHOP_NOTE}),  # Last: it hides her note.
    ],
    ids=["a member's limited key", "an app for notes", "a limited app", "the owner's limited key"],
)
def test_a_key_or_an_app_sees_only_its_projects(company, bearer, granted):
    client = company.hub.client(key := bearer(company))
    ids = every_id(company, "" if key == company.limited["ann", "shop"] else "ann:")
    found = marks_in(ask_routes(client, ids), company.private)
    assert [each for each in found if each[0] not in granted] == []
    assert {mark for mark, _, _ in found} == granted
    ann = company.hub.client(company.people["ann"].key)
    assert all(PRIVATE in ann.text("read", id=id) for id in company.private[-3:-1])


def test_an_answer_about_something_private_is_that_about_nothing(company):
    client = company.hub.client(company.people["member"].key)
    for id in (each for each in every_id(company) if each.removeprefix("ann:") in company.private):
        absent = re.sub(r"(?<=m)\d+", "999", id) if re.search(r"m\d+\.", id) else f"{id[:-4]}0000"
        for tool in ("read", "outline") if id != f"ann:{company.private[-1]}" else ("read",):
            assert client.text(tool, id=id).replace(id, "") == client.text(tool, id=absent).replace(absent, "")
        replies = [
            msgspec.msgpack.decode(client.sync("ask", questions.Ask(NAMES, questions.Copy(each))).content)
            for each in (id, absent)
        ]
        assert replies[0] == replies[1]
