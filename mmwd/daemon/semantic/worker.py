"""The worker that holds the embedding model, so that the daemon stays small.

Each line on stdin is `["catch_up", catalog]` or `["nearest", number, text]`. Each line on stdout is
`["left", count]` or `["nearest", number, matches]`.
"""

import json
import os
import sys
import threading
from pathlib import Path
from queue import SimpleQueue

from mmwd.daemon.storage import open_store
from mmwd.memory.index.semantic.vectors import Vectors
from mmwd.paths import StateFolder

_MATCHES = 200
_writing = threading.Lock()


def _send(*message: object) -> None:
    with _writing:
        print(json.dumps(message), flush=True)


def _embed(vectors: Vectors, requests: "SimpleQueue[str]") -> None:
    try:
        # On Linux a priority belongs to a thread, so questions are still answered promptly.
        os.setpriority(os.PRIO_PROCESS, threading.get_native_id() if sys.platform == "linux" else 0, 19)
        while True:
            for left in vectors.catch_up(Path(requests.get())):
                _send("left", left)
    finally:
        os._exit(1)  # The daemon starts another.


def main() -> None:
    state = StateFolder()
    vectors = Vectors(open_store(state), state.semantic)
    requests: SimpleQueue[str] = SimpleQueue()
    threading.Thread(target=_embed, args=(vectors, requests), daemon=True).start()
    for line in sys.stdin.buffer:
        kind, *arguments = json.loads(line)
        if kind == "catch_up":
            requests.put(arguments[0])
        else:
            _send("nearest", arguments[0], list(vectors.nearest(arguments[1], _MATCHES).items()))
    os._exit(0)


if __name__ == "__main__":
    main()
