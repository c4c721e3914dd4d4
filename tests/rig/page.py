"""`mmwctl ui` on a machine, and a browser that can reach nothing but loopback."""

import contextlib
import os
import re
import signal
import subprocess
import tempfile

import httpx
from playwright.sync_api import sync_playwright

from tests.rig import needs


class Ui:
    def __init__(self, machine, *options, **variables):
        command = ["mmwctl", "ui", *map(str, options or ["--no-open"])]
        self.process = subprocess.Popen(
            command,
            env=machine.env | variables,
            cwd=machine.home,
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # A background job would ignore Ctrl-C.
        )
        self.link = self.process.stdout.readline().strip()
        assert self.link, self.process.communicate()[1]
        self.base = self.link.partition("/?")[0]
        self.http = httpx.Client(base_url=self.base, trust_env=False, timeout=60)
        self.welcome = self.http.get(self.link)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.http.close()
        self.process.kill()
        self.process.communicate()

    def csrf(self):
        return re.search(r'name="csrf" value="([^"]+)"', self.http.get("/notes").text)[1]


@contextlib.contextmanager
def chromium():
    program = needs.program("chromium")
    with tempfile.TemporaryDirectory() as home, sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=program,
            env={"HOME": home, "PATH": os.environ["PATH"], "LANG": "C.UTF-8"},
            args=["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
        )
        yield browser
        browser.close()


@contextlib.contextmanager
def tab(browser, ui, **options):
    """A signed-in tab. It must end with no script error, policy violation, dialog, or request to elsewhere."""
    with browser.new_context(**options) as context:
        page, faults = context.new_page(), []
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda request: request.url.startswith(ui.base) or faults.append(request.url))
        page.on("response", lambda response: response.status >= 500 and faults.append(response.url))
        page.goto(ui.link)
        yield page
        assert not faults
