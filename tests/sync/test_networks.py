"""Proxies and private certificates. Every server here is the test's own, on loopback."""

import base64
import contextlib
import select
import socket
import socketserver
import ssl
import threading

import pytest
import trustme

from tests.rig.proxy import FaultProxy
from tests.rig.transcripts import Claude


@pytest.fixture
def secured(hub, cleanup, tmp_path):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1", "hub.test").configure_cert(context)
    front = cleanup.enter_context(FaultProxy(hub.port, tls=context))
    front.ca_file = tmp_path / "ca.pem"
    authority.cert_pem.write_to_path(front.ca_file)
    return front


@pytest.fixture
def company_proxy(secured, cleanup):
    """Tunnels every CONNECT to the secured hub, whatever host it names."""

    class Tunnel(socketserver.BaseRequestHandler):
        def handle(self):
            server.heard = self.request.recv(4096)
            server.asked.append(server.heard.split()[1].decode())
            if server.is_refusing:
                self.request.sendall(b"HTTP/1.1 407 Who are you\r\nContent-Length: 0\r\n\r\n")
                return
            self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", secured.port)) as hub:
                other = {hub: self.request, self.request: hub}
                while data := (ready := select.select(other, [], [])[0][0]).recv(65536):
                    other[ready].sendall(data)

    server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel)
    server.daemon_threads, server.asked, server.url = True, [], f"http://127.0.0.1:{server.server_address[1]}"
    server.is_refusing = False
    threading.Thread(target=cleanup.enter_context(server).serve_forever).start()
    cleanup.callback(server.shutdown)
    return server


def test_a_private_ca_is_refused_until_it_is_named(machine, hub, secured):
    refused = machine.ctl("login", code=1, MMW_ENDPOINT=secured.url, MMW_API_KEY=hub.key).stderr
    assert ("not trusted" in refused, "ca_file" in refused, secured.calls) == (True, True, {})
    machine.state.mkdir(exist_ok=True)
    (machine.state / "config.toml").write_text(f'ca_file = "{secured.ca_file}"')
    Claude(machine).user("hello")
    assert machine.join(hub, url=secured.url)["confirmed"]["files"] == 1


def test_the_systems_trust_store_is_used(machine, hub, secured, tmp_path):
    (tmp_path / "certs").mkdir()
    secured.ca_file.rename(tmp_path / "certs/ca.pem")
    assert machine.run("openssl", "rehash", tmp_path / "certs").returncode == 0
    machine.env["SSL_CERT_DIR"] = str(tmp_path / "certs")
    Claude(machine).user("hello")
    assert machine.join(hub, url=secured.url)["confirmed"]["files"] == 1


def test_the_proxy_of_the_login_shell_serves_a_daemon_that_has_none(machine, hub, secured, company_proxy):
    session = Claude(machine).user("hello")
    shell = {
        "HTTPS_PROXY": company_proxy.url,
        "NO_PROXY": "[::1],::1/128,*.corp",
        "SSL_CERT_FILE": str(secured.ca_file),
    }
    machine.consent(MMW_ENDPOINT="hub.test", MMW_API_KEY=hub.key, **shell)
    machine.ctl("stop")
    session.user("more")
    assert machine.sync()["confirmed"]["bytes"] == len(session.bytes())
    assert set(company_proxy.asked) == {"hub.test:443"}


def test_a_proxy_gets_its_password_but_not_the_key_and_no_error_shows_either(machine, company_proxy):
    company_proxy.is_refusing = True
    proxy = company_proxy.url.replace("//", "//анна:open%40sesame@")
    said = machine.ctl("login", code=1, MMW_ENDPOINT="hub.test", MMW_API_KEY="the-key", HTTPS_PROXY=proxy).stderr
    assert base64.b64encode("анна:open@sesame".encode()) in company_proxy.heard
    assert b"the-key" not in company_proxy.heard
    assert ("407 Who are you" in said, "sesame" in said) == (True, False)


def test_loopback_never_goes_through_a_proxy(machine, hub, company_proxy):
    machine.env["http_proxy"] = company_proxy.url
    machine.login(hub)
    assert (machine.sync()["hub"]["error"], company_proxy.asked) == (None, [])


def test_plain_http_beyond_loopback_is_refused_before_anything_is_sent(machine, company_proxy):
    variables = {"MMW_ENDPOINT": "http://hub.test", "MMW_API_KEY": "key", "http_proxy": company_proxy.url}
    assert "allow_http" in machine.ctl("login", code=1, **variables).stderr
    assert company_proxy.asked == []


def test_an_address_with_no_scheme_means_https_and_a_plain_hub_there_is_explained(machine, hub):
    bare = hub.url.removeprefix("http://")
    said = machine.ctl("login", code=1, MMW_ENDPOINT=bare, MMW_API_KEY=hub.key).stderr
    assert f"https://{bare} answers in plain http. Use http://" in said
