"""Streamable HTTP: one message goes out, and its reply comes back as JSON or in a stream of events."""

import contextlib
from collections.abc import AsyncIterator, Callable, Mapping
from dataclasses import dataclass
from urllib.parse import urljoin, urlsplit

import anyio
import msgspec

from mmwd.endpoint import BrokenOffError, Endpoint, HubError, RejectedError, UnreachableError
from mmwd.http_client import Http, Response, read_body
from mmwd.mcp.bridge.events import MAX_ANSWER_BYTES, EventReader
from mmwd.mcp.protocol import INVALID_PARAMS, UNKNOWN_METHOD, Json, RpcError, decode, error_reply
from mmwd.settings import Config
from mmwd.texts import tr

_POSTED = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}
_REDIRECTS = (301, 302, 303, 307, 308)
_STREAM_END_S = 0.05
_SHORTEST_RETRY_S = 0.05

Headers = Mapping[str, str]


@dataclass
class Answer:
    status: int
    reply: Json | None  # Only one with the request's id.
    detail: str = ""  # The server's own words for a refusal.
    session_id: str = ""


def _messages(data: bytes) -> list[Json]:
    try:
        given = decode(data.removeprefix(b"\xef\xbb\xbf"))
    except RpcError:
        return []
    return [each for each in (given if isinstance(given, list) else [given]) if isinstance(each, dict)]


def _encoded(message: Json) -> bytes:
    try:
        return msgspec.json.encode(message)
    except RecursionError as error:  # It was decoded higher up the stack, where it just fitted.
        raise RpcError(INVALID_PARAMS, "The arguments are nested too deeply. Flatten them.") from error


def _answers(message: Json, request: Json) -> bool:
    return "method" not in message and "id" in request and message.get("id") == request["id"]


def _detail(messages: list[Json]) -> str:
    for message in messages:
        error = message.get("error")
        words = error.get("message") if isinstance(error, dict) else message.get("detail") or error
        if isinstance(words, str):
            return words
    return ""


def _is_stream(response: Response) -> bool:
    return response.status_code == 200 and "text/event-stream" in response.headers.get("content-type", "").lower()


class Channel:
    def __init__(self, endpoint: Endpoint, config: Config, on_notification: Callable[[Json], None]) -> None:
        self._http = Http(endpoint, config)  # Each caller has a deadline for the whole.
        self._on_notification = on_notification
        self.url = endpoint.url

    async def close(self) -> None:
        await self._http.aclose()

    @contextlib.asynccontextmanager
    async def _request(self, method: str, headers: Headers, body: bytes | None = None) -> AsyncIterator[Response]:
        for may_follow in (True, False):
            async with self._http.request(method, self.url, body, headers) as response:
                if response.status_code not in _REDIRECTS or "location" not in response.headers:
                    yield response
                    return
                target, is_near = response.headers["location"], False
                with contextlib.suppress(ValueError):  # It is no address at all.
                    target = urljoin(self.url, target)
                    # Many servers move /mcp to /mcp/. The key never follows to another host.
                    is_near = target.isprintable() and urlsplit(target)[:2] == urlsplit(self.url)[:2]
                if not (may_follow and is_near and response.status_code in (307, 308)):
                    raise HubError(
                        tr(
                            "{url} redirects to {target}. Set MMW_ENDPOINT to the final address.",
                            url=self.url,
                            target=self._http.quoted(target),
                        )
                    )
                self.url = target

    async def post(self, message: Json, headers: Headers, *, may_resume: bool = False) -> Answer:
        events = EventReader()
        try:
            async with self._request("POST", {**_POSTED, **headers}, _encoded(message)) as response:
                answer = Answer(response.status_code, None, session_id=response.headers.get("mcp-session-id", ""))
                if not _is_stream(response):
                    return await self._read_plain(response, message, answer)
                headers = {**headers, "Mcp-Session-Id": answer.session_id} if answer.session_id else headers
                await self._read_stream(response, events, message, headers, answer)
        except BrokenOffError:
            if not (may_resume and events.last_id):
                raise
        while answer.reply is None and may_resume and events.last_id:
            await anyio.sleep(max(events.retry_s, _SHORTEST_RETRY_S))
            try:
                if not await self._get(events, message, headers, answer):
                    break
            except HubError:  # Whatever went wrong now, the request itself has arrived.
                break
        if answer.reply is None and "id" in message:
            raise BrokenOffError(tr("{url} ended its answer early.", url=self.url))
        return answer

    async def listen(self, headers: Headers) -> None:
        """Hear what a legacy server says unasked, until it stops."""
        await self._get(EventReader(), {}, headers, Answer(200, None))

    async def end_session(self, headers: Headers) -> None:
        async with self._request("DELETE", headers):
            pass

    async def _get(self, events: EventReader, request: Json, headers: Headers, answer: Answer) -> bool:
        position = {"Last-Event-ID": events.last_id} if events.last_id else {}
        async with self._request("GET", {"Accept": "text/event-stream", **headers, **position}) as response:
            if _is_stream(response):
                events.restart()
                await self._read_stream(response, events, request, headers, answer)
            return _is_stream(response)

    async def _read_plain(self, response: Response, request: Json, answer: Answer) -> Answer:
        messages = _messages(await read_body(response, MAX_ANSWER_BYTES))
        answer.reply = next((each for each in messages if _answers(each, request)), None)
        answer.detail = self._http.quoted(_detail(messages) or response.reason_phrase)
        if answer.status in (401, 403):
            raise RejectedError(answer.status, answer.detail)
        if answer.status in (407, 408, 429):
            raise UnreachableError(
                tr(
                    "{url} answered {status} ({detail}). Try again later.",
                    url=self.url,
                    status=answer.status,
                    detail=answer.detail,
                )
            )
        if answer.status in (502, 503, 504) and answer.reply is None:  # A gateway may have passed the request on.
            raise BrokenOffError(
                tr("{url} answered {status} ({detail}).", url=self.url, status=answer.status, detail=answer.detail)
            )
        return answer

    async def _read_stream(
        self, response: Response, events: EventReader, request: Json, headers: Headers, answer: Answer
    ) -> None:
        with anyio.CancelScope() as reading:
            try:
                async for chunk in response.aiter_raw():
                    for message in (each for data in events.feed(chunk) for each in _messages(data)):
                        if answer.reply is None and _answers(message, request):
                            # Reading on to the end keeps the connection for the next call.
                            answer.reply, reading.deadline = message, anyio.current_time() + _STREAM_END_S
                        elif "method" in message:
                            await self._hear(message, headers)
            except Exception:
                if answer.reply is None:
                    raise

    async def _hear(self, message: Json, headers: Headers) -> None:
        if "id" not in message:
            self._on_notification(message)
            return
        reply = (
            {"jsonrpc": "2.0", "id": message["id"], "result": {}}
            if message["method"] == "ping"
            else error_reply(message["id"], RpcError(UNKNOWN_METHOD, "The mmwd bridge passes on tool calls only."))
        )
        with contextlib.suppress(HubError):
            async with self._request("POST", {**_POSTED, **headers}, msgspec.json.encode(reply)):
                pass
