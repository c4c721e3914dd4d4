"""Whatever a browser or an app sends to sign-in, the hub answers it without failing."""

from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest

from tests.fuzz.mutation import as_json, fuzz, mutated, odd_text, sometimes_garbled
from tests.fuzz.test_hub import answered, faults
from tests.hub.signin.people import CALLBACK, CHALLENGE, PASSWORD, VERIFIER, App, Person

pytestmark = pytest.mark.both_databases

FORM = {"Content-Type": "application/x-www-form-urlencoded"}
ADDRESSES = ["http://[", "https://a:b:c/", "http://127.0.0.1:99999/", "//", "x:", "https://℀.example/", "https://a/#b"]


def encoded(fields, chance):
    """With a field or two changed, dropped or repeated."""
    pairs = list(fields.items())
    for _ in range(chance.choice([1, 1, 2]) if pairs else 0):
        name, value = pairs[at := chance.randrange(len(pairs))]
        odd = (name, chance.choice(ADDRESSES) if chance.random() < 0.15 else odd_text(value, chance)[:5000])
        pairs[at : at + 1] = chance.choice([[odd]] * 4 + [[odd, pairs[at]], [(f"no_{name}", "")]])
    return urlencode(pairs, errors="surrogatepass")


@pytest.fixture(scope="module")
def person(strict_hub):
    with Person(strict_hub, "ann") as person:
        yield person.join()
    assert faults(strict_hub) == set()


@pytest.fixture(scope="module")
def app(person):
    return App(person)


def test_oauth_requests(strict_hub, person, app):
    asked = {"response_type": "code", "redirect_uri": CALLBACK, "code_challenge": CHALLENGE, "state": "s"}
    asked |= {"code_challenge_method": "S256", "scope": "memory:read", "resource": f"{strict_hub.url}/mcp"}
    metadata = {"redirect_uris": [CALLBACK], "client_name": "App", "token_endpoint_auth_method": "client_secret_post"}

    def check(chance):
        match chance.choice(["authorize", "redeem", "refresh", "revoke"] * 3 + ["register"]):
            case "authorize":
                return answered(strict_hub, person.get(f"/authorize?{encoded(app.identity | asked, chance)}"))
            case "register":
                return answered(strict_hub, person.post("/register", content=as_json(mutated(metadata, chance))))
            case "redeem":
                form = {"grant_type": "authorization_code", "code": app.consent()["code"], "code_verifier": VERIFIER}
                form |= {"redirect_uri": CALLBACK, "resource": asked["resource"]}
            case "refresh":
                form = {"grant_type": "refresh_token", "refresh_token": app.connect()["refresh_token"], "scope": ""}
            case _:
                form = {"token": app.connect()["access_token"], "token_type_hint": "access_token", "client_secret": ""}
        body = sometimes_garbled(encoded(app.identity | form, chance).encode(), chance)
        return answered(strict_hub, person.post("/revoke" if "token" in form else "/token", content=body, headers=FORM))

    fuzz(check, 120)
    assert "search" in app.caller(app.connect()).rpc("tools/list").text


def test_forms_and_pages(strict_hub, person, app):
    strict_hub.client(strict_hub.add_key("ann")).text("remember", content="a good heron")
    consent = urlsplit(app.authorize().headers["location"])
    prefix, csrf = consent.path.removesuffix("/consent"), person.csrf(consent.geturl())
    pages = [
        *[("consent", dict(parse_qsl(consent.query)), {"answer": "allow", "access": "write", "transcripts": "1"})] * 4,
        ("sign-in", {"next": f"{prefix}/keys"}, {"name": "bob", "password": PASSWORD}),
        ("welcome", {"invitation": "abc"}, {"password": PASSWORD, "again": PASSWORD}),
        ("apps", {}, {"revoke": "abc"}),
        ("keys", {}, {"days": "30", "access": "write"}),
        ("devices", {}, {"revoke": "abc"}),
        ("forget", {}, {"id": "n-12"}),
        ("forget", {}, {"project": "shop", "before": "2020-01-01", "confirmed": "1"}),
        ("notes", {"workspace": "default"}, {"content": "a note", "fact_key": "key", "workspace": "default"}),
        ("", {"q": "heron", "project": "shop", "role": "note", "since": "7d", "client": "claude", "page": "1"}, None),
        ("sessions", {"project": "shop", "until": "2030-01-01", "page": "1"}, None),
    ]

    def check(chance):
        page, query, form = chance.choice(pages)
        address = f"{prefix}/{page}?{encoded(query, chance)}"
        answered(strict_hub, person.get(address))
        if form:
            body = sometimes_garbled(f"csrf={csrf}&{encoded(form, chance)}".encode(), chance)
            answered(strict_hub, person.post(address, content=body, headers=FORM))

    fuzz(check, 120)
    assert "good <mark>heron" in person.get(f"{prefix}/?q=heron").text
