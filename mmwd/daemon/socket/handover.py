"""Giving way to another daemon: a newer version, or one that rebuilds the archive."""

import os
import re
from collections.abc import Mapping

import anyio

from mmwd import __version__
from mmwd.logs import log

_STOPPING_GRACE_S = 2
_REPLACED_GRACE_S = 10  # Well within the time for which shims wait for the next daemon.


def _rank(version: str) -> list[int]:
    """0.2.0rc1 ranks as 0.2.0."""
    return [int(part) for part in re.split(r"[^0-9.]", version)[0].split(".") if part]


class Handover:
    def __init__(self, stopping: anyio.Event) -> None:
        self._stopping = stopping
        self.is_replaced = False

    @property
    def grace_s(self) -> float:
        """How long the calls under way may take."""
        return _REPLACED_GRACE_S if self.is_replaced else _STOPPING_GRACE_S

    def meet(self, version: str, caller: Mapping[str, str]) -> None:
        is_starter = caller.get("PID") == str(os.getppid())  # It has no newer daemon to offer than this one.
        if _rank(version) > _rank(__version__) and not is_starter and not self._stopping.is_set():
            self.give_way()
            log("replaced", by=version)

    def give_way(self) -> None:
        self.is_replaced = True
        self._stopping.set()
