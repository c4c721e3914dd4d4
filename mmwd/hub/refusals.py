"""Errors that carry their HTTP status."""

from mmwd.errors import MmwdError
from mmwd.texts import tr


class RefusalError(MmwdError):
    def __init__(self, status: int, detail: object, headers: dict[str, str] | None = None) -> None:
        super().__init__(detail)
        self.status, self.detail, self.headers = status, detail, headers or {}


class DatabaseDownError(RefusalError):
    def __init__(self) -> None:
        said = tr("The hub cannot reach its database just now. Try again; a write may or may not have been stored.")
        super().__init__(503, said, {"Retry-After": "1"})


class UnstorableError(RefusalError):
    def __init__(self) -> None:
        super().__init__(422, tr("A name or a number cannot be stored: it is too long, or holds a NUL character."))
