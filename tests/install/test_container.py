"""The compose example's two programs, with its own command line and proxy settings, but outside containers."""

import json
import re
import socket
import subprocess

from tests.hub.signin.people import App, Person
from tests.install.support import write
from tests.rig import needs
from tests.rig.hub import Hub
from tests.rig.machine import Machine, eventually
from tests.rig.transcripts import Claude

PACKAGING = needs.REPOSITORY / "packaging"


def test_two_machines_and_an_app_meet_at_a_hub_behind_caddy(machines, tmp_path, cleanup):
    with socket.create_server(("127.0.0.1", 0)) as free:
        domain = f"127.0.0.1:{free.getsockname()[1]}"
    command = json.loads(re.findall(r"^CMD (.*)", (PACKAGING / "Containerfile").read_text(), re.MULTILINE)[0])
    hub = cleanup.enter_context(Hub(tmp_path / "hub"))
    hub.machine.env["MMW_HUB_PUBLIC_URL"] = f"https://{domain}"
    hub.start(*command[2:], "--host", "127.0.0.1", "--port", "0")

    front = Machine(tmp_path / "proxy", MMW_HUB_DOMAIN=f"https://{domain}", MMW_HUB_UPSTREAM=f"127.0.0.1:{hub.port}")
    local = "admin off\nlocal_certs\nskip_install_trust\nauto_https disable_redirects\ndefault_bind 127.0.0.1"
    settings = write(front.home / "Caddyfile", f"{{\n{local}\n}}\nimport {PACKAGING / 'Caddyfile'}\n")
    caddy = subprocess.Popen([needs.program("caddy"), "run", "--config", settings], env=front.env)
    cleanup.enter_context(caddy)
    cleanup.callback(caddy.kill)
    authority = eventually(lambda: next(front.home.rglob("root.crt"), None))

    laptop, desktop = (machines(name, SSL_CERT_FILE=str(authority)) for name in ("laptop", "desktop"))
    session = Claude(laptop).user("the walrus cache")
    eventually(lambda: laptop.ctl("login", code=None, MMW_ENDPOINT=domain, MMW_API_KEY=hub.key).returncode == 0)
    laptop.join(hub, url=domain)
    desktop.login(hub, url=domain)
    desktop.sync()
    assert desktop.found_in("walrus") == [session.id]

    hub.url = f"https://{domain}"
    app = App(cleanup.enter_context(Person(hub, "dev")).join())
    tokens = app.connect({"resource": f"{hub.url}/mcp"}, transcripts="yes")
    assert "walrus cache" in app.caller(tokens).text("search", query="walrus")
