"""Ask a client which folders it has open. An editor starts its servers in the home folder, so only it can tell.

Before 2026-07-28 the question is a request of the server's. Since then it is a result, and the client calls again.
"""

import os
import secrets
from collections.abc import Awaitable, Callable

import anyio

from mmwd.clients.editors.uris import local_path
from mmwd.clients.work.records import fields, objects, string
from mmwd.mcp.protocol import META, Json

_MAX_ROOTS = 32
_PATIENCE_S = 2
_QUESTION = {"method": "roots/list"}
_KEY = "roots"


def _folders(answer: object) -> tuple[str, ...]:
    paths = (local_path(string(root.get("uri"))) for root in objects(fields(answer).get("roots")))
    return tuple(dict.fromkeys(map(os.path.normpath, filter(None, paths))))[:_MAX_ROOTS]


def question_for(params: Json, meta: Json) -> Json | None:
    """The result with which to ask the client of a modern call, unless it has no roots or was asked already."""
    has_roots = isinstance(fields(meta.get(f"{META}clientCapabilities")).get("roots"), dict)
    if not has_roots or params.get("requestState") == _KEY or _KEY in fields(params.get("inputResponses")):
        return None
    return {"resultType": "input_required", "inputRequests": {_KEY: _QUESTION}, "requestState": _KEY}


def answered_in(params: Json) -> tuple[str, ...]:
    return _folders(fields(params.get("inputResponses")).get(_KEY))


class _Question:
    def __init__(self) -> None:
        self.id = f"roots-{secrets.token_hex(6)}"  # An answer may be meant for the daemon before this one.
        self.deadline = anyio.current_time() + _PATIENCE_S
        self.answered = anyio.Event()
        self.folders: tuple[str, ...] = ()


class LegacyRoots:
    """The roots of a client that opened with `initialize`."""

    def __init__(self, send: Callable[[Json], Awaitable[None]]) -> None:
        self._send = send
        self._offer: object = None
        self._question: _Question | None = None

    def hear(self, message: Json) -> None:
        method, question = message.get("method"), self._question
        if method == "initialize":
            self._offer, self._question = fields(fields(message.get("params")).get("capabilities")).get("roots"), None
        elif method == "notifications/roots/list_changed":
            self._question = None
        elif method is None and question and message.get("id") == question.id:
            question.folders = _folders(message.get("result"))
            question.answered.set()
            if "result" not in message or fields(self._offer).get("listChanged") is not True:
                self._question = None  # Nothing would tell of a change, so the next call asks again.
            return
        if question and question is not self._question:
            question.deadline = 0
            question.answered.set()

    async def current(self) -> tuple[str, ...]:
        """Empty if the client has none, or keeps silent. Only the first calls wait for such a one."""
        while isinstance(self._offer, dict):
            if not (question := self._question):
                question = self._question = _Question()
                await self._send({"jsonrpc": "2.0", "id": question.id, **_QUESTION})
            with anyio.CancelScope(deadline=question.deadline):
                await question.answered.wait()
            if question.deadline:  # Otherwise the roots changed meanwhile.
                return question.folders
        return ()
