"""A usage limit in Claude Code on the desktop, on in Codex on the laptop, and back again."""

import json
import os

from tests.handoff import vendors
from tests.handoff.directions import assert_in_order
from tests.handoff.test_resume import checkout, git
from tests.rig import needs
from tests.rig.machine import traces
from tests.rig.real_client import RUN_CLIENT, drive_codex, requests_made
from tests.rig.transcripts import Codex, github_token

# What `resume` starts: the real client, with the same session and folder, but headless.
HEADLESS = {"claude": '"$@"', "codex": '"$2" "$3" "$1" "$4"'}


def as_started(machine, client, turns, prompt):
    """Variables under which the client's name runs it against the scripted model."""
    (script := machine.home / "script.json").write_text(json.dumps(turns))
    (program := machine.home / "bin" / client).parent.mkdir(exist_ok=True)
    arguments = HEADLESS[client]
    program.write_text(f'#!/bin/sh\nexec bash {RUN_CLIENT} {client} "$HOME" {script} "$PROMPT" {arguments}\n')
    program.chmod(0o755)
    path = f"{program.parent}:{machine.env['PATH']}:{os.environ['PATH']}:/usr/sbin"
    return {"PATH": path, "PROMPT": prompt, "CLIENTS_BIN": needs.real_clients()}


def test_from_claude_code_on_the_desktop_to_codex_on_the_laptop_and_back(machines, hub):
    desktop, laptop, token = machines("desktop"), machines("laptop"), github_token()
    here, there = checkout(desktop, "shop"), checkout(laptop, "code")
    git(here, "switch", "-c", "rounding")
    commit = "git -c user.name=Dev -c user.email=dev@example.com commit --allow-empty -m 'Round totals'"
    turns = [{"shell": commit, "text": "Rounding first."}, *[{"error": "Usage limit reached"}] * 8]
    desktop.run("sh", "-c", "claude", cwd=here, **as_started(desktop, "claude", turns, f"Mend the cart with {token}"))
    desktop.join(hub)
    [first] = desktop.sessions()
    older = Codex(laptop, cwd=there, days_ago=1).user("Explain the receipt").assistant("It is long.")
    laptop.join(hub)

    variables = as_started(laptop, "codex", [{"text": "The tax is mended too."}], "Go on with the tax")
    done = laptop.ctl("resume", "--in", "codex", cwd=there, stdin=b"1\n", **variables)
    assert ("on the branch rounding" in done.stderr, "missing here" in done.stderr) == (True, True)
    story = [("user", "Mend the cart"), ("assistant", "Rounding first."), ("assistant", "Usage limit reached")]
    said = vendors.checked(requests_made(laptop)[-1])
    assert_in_order(said, *story, ("assistant", "Commits, the latest"), ("user", "Go on with the tax"))
    assert token not in str(said)
    laptop.sync()
    [second] = laptop.sessions().keys() - {older.id, first}
    assert second in drive_codex(laptop, there, "list")

    variables = as_started(desktop, "claude", [{"text": "All is done."}], "Finish the receipt")
    desktop.ctl("resume", "tax", "mended", "--in", "claude", cwd=here, stdin=b"1\n", **variables)
    story += [("user", "Go on with the tax"), ("assistant", "The tax is mended too."), ("user", "Finish the receipt")]
    assert_in_order(vendors.checked(requests_made(desktop)[-1]), *story)
    desktop.sync()
    laptop.sync()
    [third] = laptop.sessions().keys() - {older.id, first, second}
    phrases = ('"Rounding first"', '"tax is mended"', '"All is done"')
    assert [set(laptop.found_in(each)) for each in phrases] == [{first}, {second}, {third}]

    laptop.ctl("forget", first, "--yes")
    desktop.sync()
    hub.await_erasure("Rounding first")
    assert traces(desktop.state, "Rounding first") == traces(laptop.state, "Rounding first") == []
    assert set(desktop.found_in('"tax is mended"')) == {second}
