"""Errors that carry their HTTP status."""

from mmwd.errors import MmwdError


class RefusalError(MmwdError):
    def __init__(self, status: int, detail: object, headers: dict[str, str] | None = None) -> None:
        super().__init__(detail)
        self.status, self.detail, self.headers = status, detail, headers or {}
