"""Errors that people see. Each message names the cause and the fix."""

from mmwd.texts import tr


class MmwdError(Exception):
    exit_code = 1


class UsageError(MmwdError):
    exit_code = 2


class DaemonNotRunningError(MmwdError):
    exit_code = 3


class NotFoundError(MmwdError):
    pass


class DiskFullError(MmwdError):
    def __init__(self, place: str) -> None:
        super().__init__(
            tr(
                "Cannot write to {place}: its disk is full. Free some space there; mmwd then resumes from the "
                "last line it stored.",
                place=place,
            )
        )


class DamagedError(MmwdError):
    """Of a database's file. Whoever owns the file rebuilds it from what is sound."""

    def __init__(self, place: str) -> None:
        super().__init__(tr("{path} is damaged. What is sound in it is being saved; try again shortly.", path=place))
