"""Sync calls to a hub, over HTTP."""

from typing import TypeVar

import msgspec

from mmwd.endpoint import BrokenOffError, Endpoint
from mmwd.http_client import Http, Response, read_body
from mmwd.settings import Config
from mmwd.sync import failures, wire
from mmwd.texts import tr

T = TypeVar("T")


class HubClient:
    def __init__(self, endpoint: Endpoint, config: Config) -> None:
        self.endpoint = endpoint
        self._http = Http(endpoint, config, silence_s=wire.LONGEST_WAIT_S + 15)

    async def close(self) -> None:
        await self._http.aclose()

    async def call(self, name: str, request: msgspec.Struct, answer: type[T]) -> T:
        url = f"{self.endpoint.base}{wire.PREFIX}{name}"
        async with self._http.request("POST", url, msgspec.msgpack.encode(request)) as response:
            body = await read_body(response, 2 * wire.MAX_BODY_BYTES)
        if response.status_code != 200 or response.headers.get("content-type") != wire.MEDIA_TYPE:
            raise self._refusal(response, body)
        try:
            return msgspec.msgpack.decode(body, type=answer)
        except (ValueError, RecursionError) as error:
            raise failures.OddAnswerError from error

    def _refusal(self, response: Response, body: bytes) -> failures.HubError:
        status, base, reason = response.status_code, self.endpoint.base, self._http.quoted(response.reason_phrase)
        try:
            detail = self._http.quoted(str(msgspec.json.decode(body)["detail"]))
        except (ValueError, KeyError, TypeError, RecursionError):
            detail = ""
        match status:
            case 401 | 403:
                return failures.RejectedError(status, detail or reason)
            case 402 if detail:
                return failures.NoticeError(detail)
            case 409:
                return failures.HistoryChangedError(detail)
            case 412:
                return failures.BehindError(detail)
            case 413:
                return failures.BodyTooLargeError(
                    tr(
                        "{base}, or a proxy before it, refuses even a small upload (413). Raise its limit on "
                        "body size.",
                        base=base,
                    )
                )
            case 507:
                return failures.BusyError(detail or tr("The hub is low on disk."))
            case 408:  # The next upload is smaller.
                return BrokenOffError(
                    tr("{base} answered {status} {reason_phrase}.", base=base, status=status, reason_phrase=reason)
                )
            case 407 | 429 | 502 | 503 | 504:
                return failures.UnreachableError(
                    tr("{base} answered {status} {reason_phrase}.", base=base, status=status, reason_phrase=reason)
                )
            case 301 | 302 | 307 | 308:
                return failures.HubError(
                    tr(
                        "{base} redirects to {location}. Use that address.",
                        base=base,
                        location=self._http.quoted(response.headers.get("location", "")),
                    )
                )
        if status >= 500 or status == 422:
            return failures.HubError(
                tr(
                    "ServerError: {status} from {base}. {detail}",
                    status=status,
                    base=base,
                    detail=detail or tr("See the log of the hub."),
                )
            )
        return failures.UnsupportedError(
            tr(
                "{base} has no session sync. To sync, use the address of an mmwd hub that is no older than this mmwd.",
                base=base,
            )
        )
