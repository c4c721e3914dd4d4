"""The ways in which a call to a hub fails, each with the outcome that it gives a cycle."""

from mmwd.errors import MmwdError
from mmwd.sync.state import Outcome


class HubError(MmwdError):
    outcome: Outcome = "failed"


class UnreachableError(HubError):
    outcome = "unreachable"

    def __init__(self, cause: str) -> None:
        super().__init__(f"MMW server unreachable: {cause}")


class RejectedError(HubError):
    def __init__(self, status: int, detail: str) -> None:
        super().__init__(
            f"ServerError: {status}. MMW rejected the API key ({detail}). "
            "Get a new key from the hub's operator, and run `mmwctl login`."
        )


class NoticeError(HubError):
    """The subscription forbids it."""


class BusyError(HubError):
    outcome = "busy"


class UnsupportedError(HubError):
    outcome = "no_sync"


class BodyTooLargeError(HubError):
    pass


class HistoryChangedError(HubError):
    """The hub was wiped, or restored from a backup."""
