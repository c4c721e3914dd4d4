"""Requests to a server of either era: find out which it is, open a session, and open another when that is lost."""

import contextlib
import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

import anyio

from mmwd import __version__
from mmwd.endpoint import BrokenOffError, Endpoint, HubError, UnreachableError
from mmwd.mcp.bridge.channel import Answer, Channel, Headers
from mmwd.mcp.bridge.headers import header_value
from mmwd.mcp.protocol import (
    INTERNAL_ERROR,
    LEGACY_VERSIONS,
    META,
    MODERN_VERSIONS,
    UNSUPPORTED_VERSION,
    Json,
    RpcError,
)
from mmwd.settings import Config
from mmwd.texts import tr

_HEADER_MISMATCH = -32020
_OPENING_S = 15
_PARTING_S = 0.5
_ABOUT = {"name": "mmwd", "version": __version__}
# With no capabilities declared, no server has a question to ask.
_ENVELOPE = {f"{META}protocolVersion": MODERN_VERSIONS[0], f"{META}clientCapabilities": {}, f"{META}clientInfo": _ABOUT}


class UnusableAnswerError(HubError):
    pass


def _at(value: Any, *path: str) -> Any:
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value


@dataclass(frozen=True)
class Terms:
    version: str
    session_id: str = ""
    instructions: str = ""
    tells_changes: bool = False

    @property
    def is_modern(self) -> bool:
        return self.version in MODERN_VERSIONS

    @property
    def headers(self) -> dict[str, str]:
        return {"MCP-Protocol-Version": self.version} | ({"Mcp-Session-Id": self.session_id} if self.session_id else {})


def _terms(version: str, answer: Answer) -> Terms:
    instructions = _at(answer.reply, "result", "instructions")
    return Terms(
        version,
        "" if version in MODERN_VERSIONS else answer.session_id,
        instructions if isinstance(instructions, str) else "",
        _at(answer.reply, "result", "capabilities", "tools", "listChanged") is True,
    )


def _is_turned_away(terms: Terms, answer: Answer) -> bool:
    """Whether the server refused the session or the era, and so has not run the request."""
    code = _at(answer.reply, "error", "code")
    is_own_error = terms.is_modern and answer.reply and code not in (_HEADER_MISMATCH, UNSUPPORTED_VERSION)
    return answer.status in (400, 404) and not is_own_error


class Session:
    def __init__(self, endpoint: Endpoint, config: Config, on_change: Callable[[], None] = lambda: None) -> None:
        self._endpoint, self._on_change = endpoint, on_change
        self._channel = Channel(endpoint, config, self._hear)
        self._ids = itertools.count(1)
        self._opening = anyio.Lock(fast_acquire=True)
        self._terms: Terms | None = None

    def _hear(self, notification: Json) -> None:
        if notification["method"] == "notifications/tools/list_changed":
            self._on_change()

    async def close(self) -> None:
        with anyio.move_on_after(_PARTING_S, shield=True), contextlib.suppress(HubError):
            if self._terms and self._terms.session_id:
                await self._channel.end_session(self._terms.headers)
        await self._channel.close()

    async def open(self) -> Terms:
        if self._terms is None:
            with anyio.move_on_after(_OPENING_S):
                async with self._opening:
                    self._terms = self._terms or await self._find_server()
        if self._terms is None:
            raise UnreachableError(
                tr(
                    "{url} did not answer in {opening_s} s. Check the network.",
                    url=self._endpoint.url,
                    opening_s=_OPENING_S,
                )
            )
        return self._terms

    async def _find_server(self) -> Terms:
        address = urlsplit(self._endpoint.url)
        below = address._replace(path=f"{address.path.rstrip('/')}/mcp").geturl()
        # An address with a path may be the server's own, or the base of a hub behind a proxy.
        if address.path.strip("/"):
            self._channel.url = self._endpoint.url
            try:
                return await self._negotiate()
            except UnusableAnswerError:
                if address.path.endswith("/mcp"):
                    raise
        self._channel.url = below
        return await self._negotiate()

    async def _negotiate(self) -> Terms:
        modern = Terms(MODERN_VERSIONS[0])
        probe = await self._exchange(modern, "server/discover", {})
        if _at(probe.reply, "error", "code") == UNSUPPORTED_VERSION:
            offered = _at(probe.reply, "error", "data", "supported")
            if isinstance(offered, list) and modern.version in offered:
                probe = await self._exchange(modern, "server/discover", {})
        offered = _at(probe.reply, "result", "supportedVersions")
        if isinstance(offered, list) and modern.version in offered:
            return _terms(modern.version, probe)
        hello = {"protocolVersion": LEGACY_VERSIONS[0], "capabilities": {}, "clientInfo": _ABOUT}
        answer = await self._channel.post(self._message("initialize", hello), {})
        version = _at(answer.reply, "result", "protocolVersion")
        if answer.reply and "result" in answer.reply and version not in LEGACY_VERSIONS:
            raise HubError(
                tr("{url} speaks only a version of MCP that mmwd does not. Upgrade mmwd.", url=self._channel.url)
            )
        if version is None or not (answer.session_id.isascii() and answer.session_id.isprintable()):
            raise self._unusable(answer)
        terms = _terms(version, answer)
        await self._channel.post({"jsonrpc": "2.0", "method": "notifications/initialized"}, terms.headers)
        return terms

    def _unusable(self, answer: Answer) -> HubError:
        return UnusableAnswerError(
            tr(
                "{url} answered {status} ({detail}) with no usable MCP reply. Check that MMW_ENDPOINT names a "
                "Streamable HTTP server, and see that server's log.",
                url=self._channel.url,
                status=answer.status,
                detail=answer.detail,
            )
        )

    def _message(self, method: str, params: Json) -> Json:
        return {"jsonrpc": "2.0", "id": next(self._ids), "method": method, "params": params}

    async def _exchange(self, terms: Terms, method: str, params: Json, mirrored: Headers | None = None) -> Answer:
        if terms.is_modern:  # Hanging up is how these are cancelled.
            name = {"Mcp-Name": header_value(params["name"])} if "name" in params else {}
            headers = {**terms.headers, "Mcp-Method": method, **name, **(mirrored or {})}
            return await self._channel.post(self._message(method, {**params, "_meta": _ENVELOPE}), headers)
        message = self._message(method, params)
        try:
            return await self._channel.post(message, terms.headers, may_resume=True)
        except anyio.get_cancelled_exc_class():
            cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": message["id"]}}
            with anyio.move_on_after(_PARTING_S, shield=True), contextlib.suppress(HubError):
                await self._channel.post(cancel, terms.headers)
            raise

    async def request(self, method: str, params: Json, *, is_repeatable: bool, mirrored: Headers | None = None) -> Json:
        """The result; or the server's own error, as RpcError. What may have been run is repeated only if allowed."""
        for is_last_try in (False, True):
            terms = await self.open()
            try:
                answer = await self._exchange(terms, method, params, mirrored)
            except BrokenOffError:
                if is_last_try or not is_repeatable:
                    raise
                continue
            if is_last_try or not _is_turned_away(terms, answer):
                break
            if self._terms is terms:
                self._terms = None
                self._on_change()
        if isinstance(result := _at(answer.reply, "result"), dict):
            return result
        if isinstance(error := _at(answer.reply, "error"), dict):
            code = error.get("code")
            raise RpcError(code if type(code) is int else INTERNAL_ERROR, str(error.get("message")), error.get("data"))
        raise self._unusable(answer)

    async def listen(self) -> None:
        """Hear of changes to the tools for as long as the server tells them."""
        terms = await self.open()
        if terms.tells_changes and terms.is_modern:
            await self._exchange(terms, "subscriptions/listen", {"notifications": {"toolsListChanged": True}})
        elif terms.tells_changes:
            await self._channel.listen(terms.headers)
