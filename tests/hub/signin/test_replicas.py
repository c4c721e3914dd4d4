"""Sign-in on two replicas behind TLS, and what runs out with time."""

import itertools
import json
import re
import ssl
import subprocess

import httpx

from tests.hub.signin.people import PASSWORD, App, Person, invitation
from tests.hub.team.company import storage_of
from tests.rig import needs
from tests.rig.hub import Hub
from tests.rig.proxy import Balancer, FaultProxy

DAY_S = 86_400


class TlsBalancer(Balancer):
    def __init__(self, hubs, tls):
        self._turns = itertools.cycle(hubs)
        FaultProxy.__init__(self, None, tls)


def test_each_step_of_signing_in_may_go_to_another_replica(postgres_server, tmp_path, cleanup):
    pem, subject = tmp_path / "own.pem", ["-subj", "/CN=hub", "-addext", "subjectAltName=IP:127.0.0.1"]
    command = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", pem, "-out", pem, *subject]
    subprocess.run([needs.program("openssl"), *command], check=True, capture_output=True)
    (tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(pem)
    url = postgres_server.new_database()
    hubs = [cleanup.enter_context(Hub(tmp_path / f"replica{number}", url)) for number in range(2)]
    front = cleanup.enter_context(TlsBalancer(hubs, tls))
    for hub in hubs:
        hub.start("--public-url", front.url).url = front.url

    person = cleanup.enter_context(Person(hubs[0], "dev")).join()
    assert [(each.name, each.secure) for each in person.cookies.jar if "hub" in each.name] == [("__Host-mmw_hub", True)]
    app = App(person)
    tokens = app.connect({"resource": f"{front.url}/mcp"}, access="write")
    caller = app.caller(app.refresh(tokens).raise_for_status().json())
    caller.text("remember", content="The walrus sleeps at noon.")
    assert all("at noon" in person.get("/my/", params={"q": "walrus"}).text for _ in hubs)
    form = {"csrf": person.csrf("/my/keys"), "once": "the same form"}
    assert len({re.search(r"mmw_\w{43}", person.post("/my/keys", data=form).text)[0] for _ in hubs}) == 1
    person.submit("/my/apps", revoke=re.search(r'value="(g-\w+)"', person.get("/my/apps").text)[1])
    assert [caller.rpc("tools/list").status_code for _ in hubs] == [401, 401]
    cookies = httpx.Cookies(person.cookies)
    person.submit("/my/keys", "/my/sign-out")
    person.cookies = cookies
    assert [person.get("/my/keys").status_code for _ in hubs] == [303, 303]
    assert person.submit("/my/sign-in", name="dev", password=PASSWORD).status_code == 303
    assert all('"route":"/my' in hub.log() or '"route":"/token"' in hub.log() for hub in hubs)


def test_keys_invitations_and_access_run_out_by_themselves(hub, cleanup):
    person = cleanup.enter_context(Person(hub, "dev")).join()
    app = App(person)
    tokens = app.connect()
    lasting, brief = hub.client(), hub.client(hub.add_key("dev", "--expires", "2d"))
    assert brief.device_headers
    link = invitation(hub, "guest", "--expires", "2d")
    hub.set("--org", "acme", "--max-bytes", "0")
    until = json.loads(hub.admin("org", "set", "acme", "--access-until", "5d", "--json"))["orgs"][0]["access_until"]
    plan = person.get("/my/plan").text
    assert (until in plan, "volume is used up" in plan, "state ok" in plan) == (True, True, False)

    def statuses_after(days):
        hub.kill()
        hub.machine.set_clock(days * DAY_S)
        hub.start()
        return {
            "brief key": brief.rpc("tools/list").status_code,
            "its device": brief.rpc("tools/list", brief.device_headers).status_code,
            "invitation": person.get(link).status_code,
            "access token": app.caller(tokens).rpc("tools/list").status_code,
            "lasting key": lasting.rpc("tools/list").status_code,
            "browser": person.get("/my/keys").status_code,
        }

    assert set(statuses_after(0).values()) == {200}
    assert list(statuses_after(3).values()) == [401, 401, 404, 401, 200, 200]
    assert person.get("/my/keys").text.count(">expired<") == 1
    assert app.caller(app.refresh(tokens).json()).rpc("tools/list").status_code == 200
    assert list(statuses_after(6).values()) == [401, 401, 404, 401, 403, 403]
    assert person.submit("/my/sign-in", name="dev", password=PASSWORD).status_code == 403
    with storage_of(hub) as storage:
        storage.accounts.end_org_access("acme", None)
    assert list(statuses_after(31).values())[-2:] == [200, 303]
