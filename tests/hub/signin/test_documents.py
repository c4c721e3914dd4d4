"""Apps whose id is the address of a document about them."""

import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import trustme

from tests.hub.signin.people import CALLBACK, App, Person
from tests.rig.hub import Hub

FLAG = "client_id_metadata_document_supported"
CHANGES = {
    "/app.json": {},
    "/of-another": {"client_id": "https://app.example/app.json"},
    "/script": {"redirect_uris": ["javascript:alert(1)"]},
    "/signing": {"token_endpoint_auth_method": "private_key_jwt"},
    "/large": {"client_name": "x" * 40_000},
    "/garbled": {"redirect_uris": 7},
    "/moved": {},
}


class Documents(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        address = f"https://{self.headers['Host']}{self.path}"
        document = {"client_id": address, "client_name": "Walrus", "redirect_uris": [CALLBACK]} | CHANGES[self.path]
        self.send_response(302 if self.path == "/moved" else 200)
        self.send_header("Location", "/app.json")
        self.end_headers()
        self.wfile.write(json.dumps(document).encode())


@pytest.fixture
def site(cleanup):
    server = cleanup.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Documents))
    server.asked, server.authority, context = [], trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    server.authority.issue_cert("127.0.0.1", "localhost").configure_cert(context)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    server.url = f"https://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=[0.02]).start()
    cleanup.callback(server.shutdown)
    return server


def test_by_default_the_hub_fetches_nothing(person, site):
    assert person.get("/.well-known/oauth-authorization-server").json()[FLAG] is False
    assert "MMW_HUB_CLIENT_HOSTS" in App(person, f"{site.url}/app.json").authorize().json()["error_description"]
    assert site.asked == []


def test_a_document_on_a_listed_host_stands_in_for_registration(site, cleanup, tmp_path):
    site.authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    hub, port = cleanup.enter_context(Hub(tmp_path / "hub")), site.server_port
    hub.machine.env["MMW_HUB_CLIENT_HOSTS"] = f"127.0.0.1:{port}, localhost:{port}"
    hub.machine.env["SSL_CERT_FILE"] = str(tmp_path / "ca.pem")
    person = cleanup.enter_context(Person(hub.start(), "dev")).join()
    assert person.get("/.well-known/oauth-authorization-server").json()[FLAG] is True
    app = App(person, f"{site.url}/app.json")
    page = person.get(app.authorize().headers["location"]).text
    assert ("Walrus" in page, f"<dd>127.0.0.1:{port}</dd>" in page) == (True, True)
    assert app.caller(app.refresh(app.connect()).json()).rpc("tools/list").status_code == 200
    assert app.authorize(redirect_uri=f"{CALLBACK}/other").status_code == 400

    site.asked.clear()
    assert "not public" in App(person, f"https://localhost:{port}/app.json").authorize().text
    faulty = list(CHANGES)[1:]
    assert {App(person, site.url + path).authorize().json()["error"] for path in faulty} == {"invalid_client"}
    assert site.asked == faulty
