"""A small made-up home, and the README's picture of it: `python -m tests.web.demo docs/page.png`."""

import socket
import sys
import tempfile

from tests.rig.machine import Machine
from tests.rig.page import Ui, chromium, tab
from tests.rig.transcripts import Claude, Codex, github_token

ANSWER = """The provider **retries** a webhook after 10 s, and both deliveries passed the check before either was saved.
The insert is now the check:

```python
def test_a_retried_webhook_charges_once(shop):
    shop.deliver(event("evt_1"), times=2)  # At the same moment.
    assert len(shop.charges) == 1
```"""
EDIT = {
    "file_path": "shop/webhooks.py",
    "old_string": "def handle(event):\n    if Payment.exists(event.id):\n        return\n    charge(event)",
    "new_string": "def handle(event):\n    if not Payment.insert_once(event.id):\n        return\n    charge(event)",
}


def write_demo(machine):
    older = Codex(machine, machine.project("infra", "git@example.com:acme/infra.git"), days_ago=3)
    older.user(f"Deploy the webhook worker with {github_token()}").assistant("The worker is deployed to staging.")
    session = Claude(machine, machine.project("shop", "git@example.com:acme/shop.git"))
    session.user("Why are some customers charged twice?")
    session.tool("rg -n 'charge\\(' shop/", "shop/webhooks.py:14:    charge(event)")
    session.write(session.said("assistant", [{"type": "tool_use", "id": "edit", "name": "Edit", "input": EDIT}]))
    session.tool("pytest tests/test_webhooks.py", "\x1b[32m12 passed\x1b[0m in 0.41s").assistant(ANSWER)
    return session, older


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home, Machine(home) as machine, chromium() as browser:
        session, _ = write_demo(machine)
        machine.sync()
        with Ui(machine) as ui, tab(browser, ui, viewport={"width": 920, "height": 770}) as page:
            page.goto(f"{ui.base}/read/{session.id}")
            page.click("summary:has-text('Edit')")
            page.wait_for_selector(".diff")
            page.get_by_text(socket.gethostname().partition(".")[0]).evaluate("name => name.textContent = 'laptop'")
            page.screenshot(path=sys.argv[1])
