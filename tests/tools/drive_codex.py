#!/usr/bin/env python3
"""Do in Codex what its screens do and `codex exec` cannot, by driving its app server.

drive_codex.py edit:SESSION PROMPT CODEX [its options]   replace the session's last prompt
drive_codex.py trust "" CODEX [its options]              trust every hook
drive_codex.py list "" CODEX [its options]               print the ids that its picker offers
"""

import itertools
import json
import os
import subprocess
import sys


def main(order, prompt, *codex):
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
        if order == "trust":
            hooks = ask("hooks/list", cwds=[os.getcwd()])["data"][0]["hooks"]
            state = {each["key"]: {"trusted_hash": each["currentHash"]} for each in hooks}
            ask("config/value/write", keyPath="hooks.state", value=state, mergeStrategy="upsert")
        elif order == "list":
            print(*(each["id"] for each in ask("thread/list", cwd=os.getcwd())["data"]))
        else:
            session = order.removeprefix("edit:")
            turns = ask("thread/resume", threadId=session)["thread"]["turns"]
            ask("thread/revert", threadId=session, beforeTurnId=turns[-1]["id"])
            ask("turn/start", threadId=session, input=[{"type": "text", "text": prompt}])
            wait_for(lambda message: message.get("method") == "turn/completed")
        server.stdin.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
