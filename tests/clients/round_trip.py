"""Real clients search mmwd, and resume under another home what a hub has carried there. It takes a few minutes.

    npm install --prefix DIR @github/copilot@1.0.102 cline@3.0.76 @kilocode/cli@7.7.7 \\
        @qwen-code/qwen-code@0.24.4 @earendil-works/pi-coding-agent@1.11.0 opencode-ai@1.19.5
    npm install --prefix DIR/opencode2 @opencode/cli@2.2.5
    python -m tests.clients.round_trip DIR [CASE ...]

Node 22.19 or later must be first on the PATH. All runs with scratch homes, in a network namespace with only loopback.
"""

import contextlib
import json
import os
import pty
import select
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from pathlib import Path
from typing import NamedTuple

from tests.rig.hub import Hub
from tests.rig.machine import BIN, Machine, traces
from tests.rig.transcripts import github_token
from tests.tools.scripted_model import ScriptedModel

SECRET, KEY = github_token(), "plantedsigninword"
NOTE = "The quokka export needs the blue flag."
SEARCH = {"mcp": "search", "server": "mmwd", "args": {"query": "quokka export"}}
CLAUDE = "--model anthropic/claude-sonnet-4-5"


class Program(NamedTuple):
    client: str
    headless: str  # Its arguments, around those of the printed command in "$@".
    edit: dict
    search: dict = SEARCH
    shell: dict = {"shell": "echo pelican; exit 3"}  # noqa: RUF012
    below: str = "."


def edit(tool, path, old, new):
    return {"tool": tool, "args": {path: "@PROJECT@/cart.py", old: "- 1", new: "- 0"}}


PROGRAMS = {
    "copilot": Program("copilot", '--allow-all "$@" -p "$PROMPT"', edit("edit", "path", "old_str", "new_str")),
    "cline": Program("cline", '--act --auto-approve true "$@"', edit("editor", "path", "old_text", "new_text")),
    "kilo": Program("kilo", f'run {CLAUDE} "$@" "$PROMPT"', edit("edit", "filePath", "oldString", "newString")),
    "qwen": Program(
        "qwen", '--auth-type openai --yolo "$@" -p "$PROMPT"', edit("edit", "file_path", "old_string", "new_string")
    ),
    "pi": Program(
        "pi", '--offline --model scripted/scripted "$@" -p "$PROMPT"', edit("edit", "path", "oldText", "newText")
    ),
    "opencode1": Program(
        "opencode", f'run {CLAUDE} "$@" "$PROMPT"', edit("edit", "filePath", "oldString", "newString")
    ),
    "opencode2": Program(
        "opencode",
        f'run --standalone {CLAUDE} "$@" "$PROMPT"',
        edit("edit", "path", "oldString", "newString"),
        {"tool": "execute", "args": {"code": "return await tools.mmwd.search({query: 'quokka export'})"}},
        {"tool": "shell", "args": {"command": "sleep 2; echo pelican; exit 3"}},  # Its servers connect late.
        "opencode2",
    ),
}
CASES = [*PROGRAMS, "opencode1:opencode2", "opencode2:opencode1"]  # Before the colon, the one that writes.


def provider_variables(machine, client, url):
    """Each client gets KEY where it keeps or takes its credentials."""
    if client == "pi":
        provider = {"baseUrl": f"{url}/v1", "api": "openai-completions", "apiKey": KEY, "models": [{"id": "scripted"}]}
        (machine.home / ".pi/agent/models.json").write_text(json.dumps({"providers": {"scripted": provider}}))
    settings = {
        "permission": {"*": "allow"},
        "provider": {"anthropic": {"options": {"baseURL": f"{url}/v1", "apiKey": KEY}}},
    }
    prefix = client.upper()
    return {
        "copilot": {
            "COPILOT_PROVIDER_BASE_URL": f"{url}/v1",
            "COPILOT_MODEL": "scripted",
            "COPILOT_OFFLINE": "true",
            "COPILOT_PROVIDER_API_KEY": KEY,
        },
        "cline": {"CLINE_SESSION_BACKEND_MODE": "local"},
        "qwen": {"OPENAI_BASE_URL": f"{url}/v1", "OPENAI_API_KEY": KEY, "OPENAI_MODEL": "scripted"},
        "pi": {},
    }.get(
        client,
        {
            f"{prefix}_CONFIG_CONTENT": json.dumps(settings),
            f"{prefix}_DISABLE_MODELS_FETCH": "1",
            f"{prefix}_DISABLE_AUTOUPDATE": "1",
        },
    )


def type_in_terminal(command, environment, prompt, is_answered):
    """Cline resumes only in a terminal, and takes no prompt as an argument there."""
    screen, terminal = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    process = subprocess.Popen(
        ["sh", "-c", f"stty rows 40 cols 120; {command}"],
        env=environment | {"TERM": "xterm"},
        start_new_session=True,
        **streams,
    )

    def wait(seconds, until=lambda: False):
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline and not until():
            if select.select([screen], [], [], 0.2)[0]:
                os.read(screen, 1 << 16)

    for _ in range(4):  # Keys that come before it is ready are lost.
        wait(8)
        for keys in ("\x1b", "\x15", prompt, "\r"):
            os.write(screen, keys.encode())
            wait(0.7)
        wait(10, is_answered)
        if is_answered():
            break
    wait(3)
    os.killpg(process.pid, signal.SIGTERM)
    process.wait()
    os.close(screen)
    os.close(terminal)


def run(installed, machine, program, command, turns, prompt):
    """Runs a shell line as a person would, but that the client in it is headless. Gives the model's last request."""
    real, wrapper = (
        installed / program.below / "node_modules/.bin" / program.client,
        machine.home / "bin" / program.client,
    )
    wrapper.parent.mkdir(exist_ok=True)
    real = shlex.quote(str(real))
    alone = "--standalone" * (program.below != ".")  # Or both computers' services would want one port.
    plain = f'case $1 in import|session|auth) exec {real} "$@" {alone};; esac'
    wrapper.write_text(f"#!/bin/sh\n{plain}\nexec {real} {program.headless}\n")
    wrapper.chmod(0o755)
    log = machine.home / "requests.jsonl"
    log.write_bytes(b"")

    def requests():
        return [each for each in map(json.loads, log.read_bytes().splitlines()) if each["turn"] is not None]

    with ScriptedModel(0, turns, log) as model:
        threading.Thread(target=model.serve_forever, daemon=True).start()
        url, node = f"http://127.0.0.1:{model.server_address[1]}", Path(shutil.which("node")).parent
        variables = provider_variables(machine, program.client, url)
        variables |= {"PROMPT": prompt, "SHELL": "/bin/bash", "PATH": f"{wrapper.parent}:{node}:{BIN}:/usr/bin:/bin"}
        if program.client == "cline":
            signing_in = f"cline auth --provider openai-compatible --baseurl {url}/v1 --apikey {KEY} --modelid scripted"
            machine.run("sh", "-c", signing_in, **variables)
            command += "" if "--id" in command else ' "$PROMPT"'
        if "--id" in command:
            type_in_terminal(command, machine.env | variables, prompt, lambda: log.stat().st_size)
        else:
            done = machine.run("timeout", "180", "sh", "-c", command, **variables)
            assert done.returncode == 0, done.stdout + done.stderr
        model.shutdown()
    return json.dumps(requests()[-1]["body"], ensure_ascii=False)


def set_up(machine, client, hub, name):
    project = machine.project(name)
    machine.run("git", "init", "-q", project)
    machine.run("git", "remote", "add", "origin", "https://example.com/shop.git", cwd=project)
    (project / "cart.py").write_text("def total(prices):\n    return sum(prices) - 1\n")
    # With no hook, only a search can bring the note.
    machine.ctl("install", "--yes", "--no-service", "--no-hook", "--client", client)
    machine.join(hub)
    return project


def check(installed, case, scratch):
    writer, reader = PROGRAMS[case.split(":")[0]], PROGRAMS[case.split(":")[-1]]
    with Hub(scratch / "hub") as hub, Machine(scratch / "laptop") as laptop, Machine(scratch / "desktop") as desktop:
        hub.start()
        here, there = set_up(laptop, writer.client, hub, "shop"), set_up(desktop, reader.client, hub, "elsewhere")
        laptop.ctl("remember", NOTE, cwd=here)
        change = json.loads(json.dumps(writer.edit).replace("@PROJECT@", str(here)))
        look = [{"tool": "read_file", "args": {"file_path": f"{here}/cart.py"}}] * (writer.client == "qwen")
        turns = [writer.shell | {"thinking": "Ponder."}, *look, change, writer.search, {"text": "The heron is mended."}]
        seen = run(installed, laptop, writer, f"cd {here} && {writer.client}", turns, f"Mend the walrus. Key: {SECRET}")
        assert NOTE in seen, "the search did not reach the model"
        assert not any(laptop.sync()["unread"].values())
        assert laptop.json("doctor", code=None)["findings"] == []
        [session] = laptop.sessions()
        assert "cart.py" in laptop.ctl("outline", session).stdout
        assert laptop.found_in("quokka", "--client", writer.client) == []

        desktop.sync()
        command = desktop.json("restore", session, "--cwd", there)["command"]
        seen = run(installed, desktop, reader, command, [{"text": "The ibis too."}], "And the narwhal?")
        assert all(said in seen for said in (f"Key: {'*' * len(SECRET)}", "pelican", "heron is mended", "narwhal")), (
            seen
        )
        for machine in (desktop, laptop):
            assert not any(machine.sync()["unread"].values())
            assert [len(machine.hits(word)) for word in ("walrus", "heron", "narwhal", "ibis")] == [1] * 4
            assert {about["branches"] for about in machine.sessions().values()} == {1}
        [latest] = laptop.found_in("ibis")
        assert (latest == session) == (reader.client != "pi")  # Which goes on in another folder as a fork.

        last = reader if reader.below != "." else writer  # The first computer is upgraded too, if the second was.
        if last.below != ".":
            real = installed / last.below / "node_modules/.bin/opencode"
            assert latest in laptop.run(real, "session", "list", "--standalone", cwd=here).stdout
            assert f"opencode session delete {latest}" in laptop.ctl("restore", latest, "--cwd", here, code=1).stderr
            assert not laptop.run(real, "session", "delete", "--standalone", latest, cwd=here).returncode
        back = laptop.ctl("restore", "--json", latest, "--cwd", here)
        seen = run(installed, laptop, last, json.loads(back.stdout)["command"], [{"text": "Yes."}], "And the otter?")
        assert all(said in seen for said in ("heron is mended", "ibis too", "otter")), seen
        laptop.sync()
        assert [len(laptop.hits(word)) for word in ("walrus", "heron", "ibis", "otter")] == [1] * 4
        for folder in (laptop.state, desktop.state, hub.data):
            assert traces(folder, SECRET[4:]) == traces(folder, KEY) == []


def main():
    if os.getpid() != 1:  # A namespace for processes too, so that no client's background service outlives this.
        again = ["sh", "-c", 'ip link set lo up && exec "$@"', "sh", sys.executable, "-m", __spec__.name, *sys.argv[1:]]
        alone = ["unshare", "-rnpf" if os.getuid() else "-npf", "--kill-child", "--mount-proc"]
        with tempfile.TemporaryDirectory(prefix="mmwd-home-") as home:
            environment = {"HOME": home, "PATH": f"{os.environ['PATH']}:/usr/sbin", "LANG": "C.UTF-8"}
            return subprocess.run([*alone, *again], env=environment).returncode
    failures = 0
    for case in sys.argv[2:] or CASES:
        scratch = Path(tempfile.mkdtemp(prefix="round-trip-"))
        try:
            check(Path(sys.argv[1]).resolve(), case, scratch)
        except Exception:
            failures += 1
            print(f"{case}: FAILED; its files are in {scratch}\n{traceback.format_exc()[-2500:]}", flush=True)
        else:
            print(f"{case}: ok", flush=True)
            with contextlib.suppress(OSError):
                shutil.rmtree(scratch)
    return failures


if __name__ == "__main__":
    sys.exit(main())
