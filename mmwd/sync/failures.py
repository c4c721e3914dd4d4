"""The ways in which a call to a hub fails, each with the outcome that it gives a cycle."""

from mmwd.endpoint import HubError, RejectedError, UnreachableError
from mmwd.texts import tr

__all__ = ["HubError", "RejectedError", "UnreachableError"]


class NoticeError(HubError):
    """The subscription forbids it."""

    def __init__(self, notice: str) -> None:
        super().__init__(tr(notice))


class OddAnswerError(HubError):
    def __init__(self) -> None:
        super().__init__(tr("The hub's answer is not understood. Upgrade mmwd on both sides."))


class BusyError(HubError):
    outcome = "busy"


class UnsupportedError(HubError):
    outcome = "no_sync"


class BodyTooLargeError(HubError):
    pass


class BehindError(HubError):
    """Something was forgotten that this device has yet to hear of."""


class HistoryChangedError(HubError):
    """The hub was wiped, or restored from a backup."""
