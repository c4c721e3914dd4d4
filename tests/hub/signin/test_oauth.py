"""OAuth, request by request."""

import json
import re
from pathlib import Path

import pytest

from mmwd.hub.db.signin_schema import SIGN_IN_TABLES
from tests.hub.signin.people import CALLBACK, PASSWORD, App, Person, sent_back
from tests.rig.machine import eventually, traces
from tests.rig.transcripts import Claude
from tests.web.demo import write_demo

pytestmark = pytest.mark.both_databases


def test_a_read_only_connection_neither_lists_nor_calls_writing_tools(person):
    app = App(person)
    tokens = app.connect({"scope": "memory:read memory:write offline_access"}, access="read")
    widened = app.refresh(tokens, scope="memory:read memory:write").json()
    asked_to_read = app.connect({"scope": "memory:read"}, access="write")
    for each in (tokens, widened, asked_to_read):
        assert each["scope"] == "memory:read"
        for path, reading, writing in (("/v1/mcp", "memory_search", "memory_add"), ("/mcp", "search", "remember")):
            caller = app.caller(each, path)
            listed = {tool["name"] for tool in caller.rpc("tools/list").json()["result"]["tools"]}
            assert listed & {reading, writing} == {reading}
            refused = caller.call(writing)
            assert refused.status_code == 403
            assert 'error="insufficient_scope"' in refused.headers["www-authenticate"]


def test_a_connection_reaches_its_persons_memory_and_transcripts_only_if_ticked(person, shared_hub, machine):
    session, _ = write_demo(machine)
    machine.join(shared_hub, key=shared_hub.add_key(person.name))
    machine.sync()
    app, local = App(person), "http://127.0.0.1:7/callback"
    other = App(person, redirect_uris=[local])
    whole = other.redeem(other.consent({"redirect_uri": local}, transcripts="yes")["code"], redirect_uri=local).json()
    notes = app.connect(access="write")
    assert "charged twice" in app.caller(whole).text("search", query="customers")
    api = app.caller(notes, "/v1/mcp")
    api.headers["X-Twin-Account"] = "ann"
    api.text("memory_add", items=[{"text": "Our customers like walruses."}])
    app.caller(notes).text("remember", content="Some customers prefer seals.")
    for found in (
        api.text("memory_search", query="customers"),
        api.text("memory_grep", pattern="customers"),
        api.text("memory_latest"),
    ):
        assert "walruses" in found
        assert "charged" not in found
    found = app.caller(notes).text("search", query="customers")
    assert ("seals" in found, "charged" in found) == (True, False)
    assert "walruses" in app.caller(whole).text("search", query="walruses")
    assert "charged" not in api.text("memory_overview") + api.text("memory_ls")
    assert "charged" not in app.caller(notes).text("recent") + app.caller(notes).call("read", id=session.id).text
    machine.sync()
    assert "walruses" in json.dumps(machine.hits("walruses"))


def test_a_token_opens_only_what_it_was_asked_for(person, shared_hub):
    app, resource = App(person), f"{shared_hub.url}/mcp"
    code = app.consent({"resource": resource})["code"]
    assert app.redeem(code, resource=f"{shared_hub.url}/v1/mcp").json()["error"] == "invalid_target"
    tokens = app.redeem(code, resource=resource).json()
    assert app.caller(tokens).rpc("tools/list").status_code == 200
    assert app.caller(tokens, "/v1/mcp").rpc("tools/list").status_code == 401
    for path in ("/sync/v2/changes", "/v1/memory/search"):
        assert app.caller(app.connect()).post(path).status_code == 401
    assert shared_hub.client(tokens["refresh_token"]).rpc("tools/list").status_code == 401


def test_an_address_typed_with_a_slash_is_served_with_no_redirect(person, shared_hub):
    app = App(person)
    tokens = app.connect({"resource": f"{shared_hub.url}/mcp/"})
    assert app.caller(tokens, "/mcp/").rpc("tools/list").status_code == 200
    for path in ("/mcp/", "/v1/mcp/"):
        assert f'protected-resource{path[:-1]}"' in person.post(path).headers["www-authenticate"]
        assert person.get(f"/.well-known/oauth-protected-resource{path}").status_code == 200


def test_every_answer_to_the_client_names_the_issuer(person, shared_hub):
    app, issuer = App(person), person.get("/.well-known/oauth-authorization-server").json()["issuer"]
    assert issuer == shared_hub.url
    for error, answer in (
        (None, app.consent()),
        ("access_denied", app.consent(answer="deny")),
        ("invalid_target", sent_back(app.authorize(resource="https://other.example/mcp"))),
        ("invalid_request", sent_back(app.authorize(code_challenge_method="plain"))),
    ):
        assert (answer.get("error"), answer["iss"], answer["state"]) == (error, issuer, " a&b ")
        assert ("code" in answer) == (error is None)


def test_redirects_are_https_or_loopback_and_as_registered(person):
    for bad in ("javascript:alert(1)", "http://app.example/", "http://localhost@app.example/", f"{CALLBACK}#a"):
        assert person.post("/register", json={"redirect_uris": [bad]}).json()["error"] == "invalid_redirect_uri"
    assert person.post("/register", json={"client_name": "x" * 40_000}).status_code == 413
    app = App(person, redirect_uris=[CALLBACK, "http://localhost:1234/done"])
    assert "code" in app.consent({"redirect_uri": "http://127.0.0.1:999/done"})
    for other in (f"{CALLBACK}/more", "https://app.example:8443/callback", "http://localhost:1234/other"):
        assert app.authorize(redirect_uri=other).status_code == 400
    altered = app.authorize().headers["location"].replace("app.example", "other.example")
    assert person.submit(altered, answer="allow").status_code == 400


def test_a_code_needs_its_client_and_verifier_and_works_once(person):
    app = App(person, token_endpoint_auth_method="client_secret_post")
    code = app.consent()["code"]
    assert app.redeem(code, code_verifier="w" * 50).json()["error"] == "invalid_grant"
    assert App(person).redeem(code).json()["error"] == "invalid_grant"
    for wrong in ({"client_secret": "wrong"}, {"client_secret": ""}, {"client_id": "gone"}):
        refused = app.redeem(code, **wrong)
        assert (refused.status_code, refused.json()["error"]) == (401, "invalid_client")
    tokens = app.redeem(code).json()
    form = {"grant_type": "refresh_token", "refresh_token": tokens["refresh_token"]}
    assert person.post("/token", data=form, auth=tuple(app.identity.values())).status_code == 200
    assert app.redeem(code).json()["error"] == "invalid_grant"
    assert app.caller(tokens).rpc("tools/list").status_code == 401


def test_refresh_tokens_rotate_and_bear_reuse_until_revoked(person):
    app = App(person)
    first = app.connect()
    second, parallel = app.refresh(first).json(), app.refresh(first).json()
    assert len({each["refresh_token"] for each in (first, second, parallel)}) == 3
    assert [app.caller(each).rpc("tools/list").status_code for each in (second, parallel)] == [200, 200]
    person.post("/revoke", data=app.identity | {"token": second["refresh_token"]}).raise_for_status()
    assert app.caller(parallel).rpc("tools/list").status_code == 401
    assert app.refresh(parallel).json()["error"] == "invalid_grant"


def test_a_refresh_may_repeat_scopes_that_mean_nothing_here_or_narrow_to_reading(person):
    app = App(person)
    tokens = app.connect({"scope": "openid offline_access"}, access="write")
    assert app.refresh(tokens, scope="openid offline_access").json()["scope"] == "memory:read memory:write"
    assert app.refresh(tokens, scope="memory:read").json()["scope"] == "memory:read"


def test_no_secret_is_stored_or_logged_and_all_goes_with_the_account(person, shared_hub):
    app = App(person, token_endpoint_auth_method="client_secret_post")
    code = app.consent()["code"]
    tokens = app.redeem(code).json()
    secrets = [code, tokens["access_token"], tokens["refresh_token"], app.identity["client_secret"], PASSWORD]
    for secret in (*secrets, person.link.rpartition("=")[2], person.cookies["mmw_hub"]):
        assert not traces(shared_hub.machine.home, secret)
    shared_hub.admin("invite", person.name)
    with shared_hub.open_database() as db:
        account = db.value("SELECT id FROM accounts WHERE name = ?", person.name)

        def held():
            return [db.rows(f"SELECT 1 FROM {each} WHERE account = ?", account) for each in SIGN_IN_TABLES]

        assert all(held())
        shared_hub.admin("account", "delete", person.name, "--yes")
        assert not any(held())
    assert app.caller(tokens).rpc("tools/list").status_code == 401


def test_the_sdk_loads_late_and_tokens_outlive_a_restart_but_not_their_lifetimes(hub, cleanup):
    def has_sdk():
        return "/cryptography/" in Path(f"/proc/{hub.process.pid}/maps").read_text()  # Only the SDK imports it.

    person = cleanup.enter_context(Person(hub, "dev")).join()
    person.get("/.well-known/oauth-protected-resource/mcp").raise_for_status()
    assert not has_sdk()
    app = App(person)
    assert has_sdk()
    first = app.connect()
    hub.kill()
    hub.start("--access-token-seconds", "1", "--refresh-reuse-seconds", "1")
    second = app.refresh(first).raise_for_status().json()
    eventually(lambda: app.refresh(first).json().get("error") == "invalid_grant")
    eventually(lambda: app.caller(second).rpc("tools/list").status_code == 401)
    assert app.caller(first).rpc("tools/list").status_code == 200
    assert app.refresh(second).status_code == 200
    hub.admin("lock-out", "dev")
    assert app.caller(first).rpc("tools/list").status_code == 401
    assert person.get("/my/").status_code == 303


def test_a_person_can_read_and_erase_what_an_app_added(person, shared_hub):
    app = App(person)
    api = app.caller(app.connect(access="write"), "/v1/mcp")
    added = json.loads(api.text("memory_add", items=[{"text": "I live in Narwhalton."}]))["items"][0]
    links = re.findall(r'class="row"[^>]* href="([^"]+)"', person.get("/my/?q=Narwhalton").text)
    assert links
    for link in links:
        assert "Narwhalton" in person.get(link, follow_redirects=True).raise_for_status().text
    for path in ("notes", "sessions", "activity", "sync"):
        person.get(f"/my/{path}").raise_for_status()
    assert "Narwhalton" in person.submit("/my/data", "/my/forget", id=added["event_id"]).text
    assert person.submit("/my/data", "/my/forget", id=added["event_id"], confirmed="yes").status_code == 303
    assert json.loads(api.text("memory_search", query="Narwhalton"))["found"] == 0
    shared_hub.await_erasure("Narwhalton")


@pytest.mark.parametrize("registers_again", [False, True])
def test_connecting_an_app_again_with_another_choice_ends_the_first(person, registers_again):
    app = App(person)
    first, twin = app.connect(access="write"), app.connect(access="write")
    assert "Saved" in app.caller(first).text("remember", content="one")
    second = (App(person) if registers_again else app).connect()
    assert [app.caller(each).call("remember", content="two").status_code for each in (first, twin, second)] == [
        401,
        401,
        403,
    ]
    assert app.refresh(first).status_code == 400


def test_forgetting_on_the_page_names_the_devices_that_keep_their_copies(person, shared_hub, machines):
    laptop, lost, key = machines("laptop"), machines("lost"), shared_hub.add_key(person.name)
    session = Claude(laptop).user("regrettable")
    laptop.join(shared_hub, key=key)
    lost.login(shared_hub, key=key)
    lost.sync()
    laptop.ctl("devices", "revoke", "lost")
    kept = "keep their copies: lost"
    assert kept in person.submit("/my/data", "/my/forget", id=session.id).text
    done = person.submit("/my/data", "/my/forget", id=session.id, confirmed="yes")
    assert kept in person.get(done.headers["location"]).text


def test_cursor_signs_in_at_any_of_its_addresses(person):
    addresses = [
        "cursor://anysphere.cursor-mcp/oauth/callback",
        "https://www.cursor.com/agents/mcp/oauth/callback",
        "http://localhost:8787/callback",
    ]
    app = App(person, redirect_uris=[*addresses, "search-ms://anything/"])
    for address in addresses:
        page = app.authorize(redirect_uri=address).headers["location"]
        assert f" {address.partition(':')[0]}:" in person.get(page).headers["content-security-policy"]
        sent = person.submit(page, answer="allow")
        assert sent.headers["location"].startswith(f"{address}?code=")
        tokens = app.redeem(sent_back(sent)["code"], redirect_uri=address).json()
        assert app.caller(tokens).rpc("tools/list").status_code == 200
    assert "cursor://anysphere.cursor-mcp<" in person.get("/my/apps").text
    assert app.authorize(redirect_uri="search-ms://anything/").status_code == 400


def test_deep_research_gets_search_and_fetch_in_the_shape_that_it_wants(person, shared_hub):
    app = App(person)
    shared_hub.client(shared_hub.add_key(person.name)).text("remember", content="The walrus sleeps at noon.")
    caller = app.caller(app.connect({"resource": f"{shared_hub.url}/research/mcp"}), "/research/mcp")
    tools = caller.rpc("tools/list").json()["result"]["tools"]
    assert {each["name"]: list(each["inputSchema"]["properties"]) for each in tools} == {
        "search": ["query"],
        "fetch": ["id"],
    }

    def call(tool, **arguments):
        result = caller.call(tool, **arguments).json()["result"]
        [content] = result["content"]
        assert json.loads(content["text"]) == result["structuredContent"]
        return result["structuredContent"]

    [found] = call("search", query="when does the walrus sleep")["results"]
    fetched = call("fetch", id=found["id"])
    assert [fetched[name] for name in ("id", "title", "url")] == [found[name] for name in ("id", "title", "url")]
    assert "at noon" in fetched["text"]
    assert "at noon" in person.get(found["url"]).text
    assert call("search", query="penguin") == {"results": []}
    assert caller.call("fetch", id="n-0000").json()["result"]["isError"]
