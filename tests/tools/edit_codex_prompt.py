#!/usr/bin/env python3
"""Edit the last prompt of a Codex session, as its editors do. `codex exec` cannot, so this drives the app server.

edit_codex_prompt.py SESSION PROMPT CODEX [its options]
"""

import itertools
import json
import subprocess
import sys


def main(session, prompt, *codex):
    numbers = itertools.count()
    with subprocess.Popen([*codex, "app-server"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:

        def wait_for(is_wanted):
            return next(filter(is_wanted, map(json.loads, server.stdout)))

        def ask(method, **params):
            number = next(numbers)
            print(json.dumps({"id": number, "method": method, "params": params}), file=server.stdin, flush=True)
            reply = wait_for(lambda message: message.get("id") == number)
            return reply["result"] if "result" in reply else sys.exit(f"{method}: {reply['error']}")

        ask("initialize", clientInfo={"name": "editor", "version": "1"}, capabilities={"experimentalApi": True})
        turns = ask("thread/resume", threadId=session)["thread"]["turns"]
        ask("thread/revert", threadId=session, beforeTurnId=turns[-1]["id"])
        ask("turn/start", threadId=session, input=[{"type": "text", "text": prompt}])
        wait_for(lambda message: message.get("method") == "turn/completed")
        server.stdin.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
