"""Restart a task that fails, and keep the reason for status to show."""

import time
from collections.abc import Awaitable, Callable

import anyio

from mmwd.backoff import backoff_s
from mmwd.logs import describe, log
from mmwd.texts import tr

_LONGEST_WAIT_S = 60


class Supervisor:
    def __init__(self) -> None:
        self._failures: dict[str, tuple[str, float]] = {}

    def problems(self) -> list[str]:
        now = time.monotonic()
        return [
            tr("The {name} task failed: {error}", name=name, error=error)
            for name, (error, until) in self._failures.items()
            if now < until
        ]

    async def keep(self, name: str, task: Callable[[], Awaitable[object]]) -> None:
        failures = 0
        while True:
            started = time.monotonic()
            try:
                await task()
                return
            except Exception as error:
                failures = 1 if time.monotonic() - started > _LONGEST_WAIT_S else failures + 1
                wait = backoff_s(failures, _LONGEST_WAIT_S)
                self._failures[name] = describe(error), time.monotonic() + wait + _LONGEST_WAIT_S
                log("task_failed", "error", task=name, error=describe(error), retry_s=wait)
            await anyio.sleep(wait)
