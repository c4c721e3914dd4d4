"""Invitations, signing in, and what guards the pages."""

import http.client
import json
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from mmwd import clock
from mmwd.hub.db.storage import Storage
from mmwd.hub.signin import people
from tests.hub.signin.people import PASSWORD, App, Person, invitation, sent_back

pytestmark = pytest.mark.both_databases


def test_an_invitation_works_once_and_a_new_password_signs_browsers_out(person, shared_hub, cleanup):
    other = cleanup.enter_context(Person(shared_hub, person.name))
    assert other.get(person.link).status_code == 404
    replaced, link = invitation(shared_hub, person.name), invitation(shared_hub, person.name)
    assert other.get(replaced).status_code == 404
    assert other.submit(link, password="short", again="short").status_code == 400
    assert other.submit(link, password=PASSWORD, again="another one").status_code == 400
    assert other.submit(link, password="пароль подлиннее", again="пароль подлиннее").status_code == 303
    assert (person.get("/my/").status_code, other.get("/my/").status_code) == (303, 200)
    assert person.submit("/my/sign-in", name=person.name, password=PASSWORD).status_code == 403
    typed = {"name": f" {person.name.upper()} ", "password": "пароль подлиннее"}
    assert person.submit("/my/sign-in?next=//other.example/my/", **typed).headers["location"] == "/my/devices"


def test_a_form_that_is_still_arriving_does_not_bring_a_deleted_account_back(person, shared_hub):
    form = f"access=write&csrf={person.csrf('/my/keys')}".encode()
    headers = {"Cookie": f"mmw_hub={person.cookies['mmw_hub']}", "Content-Length": len(form)}
    with closing(http.client.HTTPConnection("127.0.0.1", shared_hub.port)) as slow:
        slow.request("POST", "/my/keys", form[:1], headers)
        shared_hub.admin("account", "delete", person.name, "--yes")
        slow.send(form[1:])
        assert (slow.getresponse().status, person.name in shared_hub.admin("account", "list", "--json")) == (303, False)


def test_a_password_that_is_removed_while_it_is_checked_lets_nobody_in(tmp_path, cleanup, monkeypatch):
    storage = Storage(tmp_path / "hub")
    cleanup.callback(storage.db.close)
    everyone = people.People(storage)
    account = everyone.accept(everyone.invite("dev", clock.LATEST).partition("=")[2], PASSWORD)
    assert everyone.sign_in_by_password("dev", PASSWORD, "browser")
    monkeypatch.setattr(people, "_as_typed_anywhere", lambda password: everyone.lock_out(account) or password)
    assert everyone.sign_in_by_password("dev", PASSWORD, "browser") is None


def test_guessing_is_slowed_but_locks_nobody_out_and_nothing_of_sign_in_lives_in_the_process(hub, cleanup):
    person = cleanup.enter_context(Person(hub, "dev")).join()
    app = App(person)
    code, asking = app.consent()["code"], app.authorize().headers["location"]
    stranger = cleanup.enter_context(Person(hub, "dev"))
    assert {stranger.submit("/my/sign-in", name="dev", password="guess").status_code for _ in range(10)} == {403}
    hub.kill()
    hub.start()

    def guess(name):
        return stranger.post("/my/sign-in", data={"csrf": token, "name": name, "password": "guess"}).status_code

    token = stranger.csrf("/my/sign-in")
    with ThreadPoolExecutor(12) as pool:
        guesses = pool.map(guess, ["dev", "no\0body"] * 6)
        assert person.submit("/my/sign-in", name="dev", password=PASSWORD).status_code == 303
        elsewhere = cleanup.enter_context(Person(hub, "dev"))
        elsewhere.headers["x-forwarded-for"] = "203.0.113.7"
        assert elsewhere.submit("/my/sign-in", name="dev", password=PASSWORD).status_code == 303
        assert 6 <= list(guesses).count(429) < 12
    beside_the_stranger = cleanup.enter_context(Person(hub, "dev"))
    assert beside_the_stranger.submit("/my/sign-in", name="dev", password=PASSWORD).status_code == 303
    csrf = person.csrf(asking)
    assert "code" in sent_back(person.post(asking, data={"csrf": csrf, "answer": "allow"}))
    assert app.redeem(code).status_code == 200


def test_pages_check_host_origin_token_and_owner(person, shared_hub, cleanup):
    assert person.get("/my/", headers={"host": "other.example"}).status_code == 421
    assert person.post("/my/keys", data={"csrf": "x"}).status_code == 403
    other = cleanup.enter_context(Person(shared_hub, "neighbour"))
    for path in ("/", "/keys", "/sync", "/consent", "/text/m1.1", "/nowhere"):
        assert other.get(f"/my{path}").headers["location"].startswith("/my/sign-in")
    key = json.loads(shared_hub.admin("key", "add", person.name, "--json"))
    tokens = App(person).connect()
    grant = re.search(r'value="(g-\w+)"', person.get("/my/apps").text)[1]
    other.join().submit("/my/keys", revoke=key["id"])
    other.submit("/my/apps", revoke=grant)
    for bearer in (key["key"], tokens["access_token"]):
        assert shared_hub.client(bearer).rpc("tools/list").status_code == 200
    other.headers["origin"] = "https://other.example"
    assert other.submit("/my/keys").status_code == 403


def test_a_suspended_account_can_still_export_and_an_ended_one_nothing(person, shared_hub):
    app = App(person)
    tokens = app.connect()
    shared_hub.admin("account", "set", person.name, "--subscription", "suspended")
    assert person.get("/my/").status_code == 402
    assert person.submit("/my/data", "/my/export").content.startswith(b"PK")
    shared_hub.admin("account", "set", person.name, "--access-until", "now")
    assert person.get("/my/data").status_code == 403
    assert app.caller(tokens).rpc("tools/list").status_code == 403


def test_behind_a_tls_proxy_the_cookie_is_secure(hub, cleanup):
    hub.kill()
    hub.start("--public-url", "https://memory.example.ru")
    page = cleanup.enter_context(Person(hub, "")).get("/my/sign-in", headers={"host": "memory.example.ru"})
    assert "Пароль" in page.text
    assert re.fullmatch(r"__Host-mmw_hub=.+; HttpOnly; .+; Path=/; SameSite=lax; Secure", page.headers["set-cookie"])


def test_an_errors_cause_is_in_the_pages_language(person):
    person.cookies["mmw_language"] = "ru"
    assert "не дата" in person.submit("/my/data", "/my/forget", before="soon").text
    assert "is not a date" in person.hub.client(person.hub.add_key(person.name)).text("search", query="a", since="soon")


def test_older_tabs_go_on_working_and_no_cookie_outlives_signing_out(person, shared_hub):
    older, first = {"csrf": person.csrf("/my/keys")}, person.cookies["mmw_hub"]
    for _ in range(2):
        assert person.post("/my/sign-in", data=older | {"name": person.name, "password": PASSWORD}).status_code == 303
    second = person.cookies["mmw_hub"]
    for _ in range(2):
        assert person.post("/my/sign-out", data=older).headers["location"] == "/my/sign-in"
    for cookie in (first, second):
        assert person.get("/my/keys", headers={"cookie": f"mmw_hub={cookie}"}).status_code == 303


def test_a_form_that_is_sent_twice_does_one_thing_and_says_so(person, shared_hub):
    def twice(page, **fields):
        fields["csrf"] = person.csrf("/my/keys")
        return [person.post(page, data=fields, follow_redirects=True) for _ in range(2)]

    for answer in twice(person.link, name=person.name, password=PASSWORD, again=PASSWORD):
        assert "Link your first computer" in answer.text
    assert twice(person.link, name=person.name, password="x" * 12, again="x" * 12)[0].status_code == 404
    once = re.search(r'name="once" value="([^"]+)"', person.get("/my/keys").text)[1]
    [key] = {re.search(r"mmw_\w{43}", each.text)[0] for each in twice("/my/keys", access="write", once=once)}
    [key_id] = set(re.findall(r"k-\w{8}", person.get("/my/keys").text))
    caller = shared_hub.client(key)
    note = re.search(r"n-\w+", caller.text("remember", content="walrus"))[0]
    assert caller.device_headers
    for page, fields, words in (
        ("/my/forget", {"id": note, "shown": note, "confirmed": "yes"}, "Forgotten."),
        ("/my/devices", {"revoke": "d1"}, "The device is revoked."),
        ("/my/keys", {"revoke": key_id}, "The key is revoked."),
    ):
        assert [words in each.text for each in twice(page, **fields)] == [True, True]


def test_a_browser_is_told_the_cause_on_a_page(person, shared_hub):
    app = App(person)
    person.headers["accept"] = "text/html"
    shared_hub.admin("account", "set", person.name, "--access-until", "now")
    for answer, status, words in (
        (person.get("/my/keys"), 403, "access has ended"),
        (person.get("/my/", headers={"host": f"localhost:{shared_hub.port}"}), 421, f'href="{shared_hub.url}/my/"'),
        (person.get(app.authorize(client_id="gone").headers["location"]), 400, "does not know this app"),
    ):
        assert (answer.status_code, answer.headers["content-type"][:9]) == (status, "text/html")
        assert words in answer.text
