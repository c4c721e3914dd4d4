"""The project that a person is in, which their searches favour."""

from collections.abc import Mapping

from mmwd.capture.projects import locate
from mmwd.daemon.core import Daemon


def checkouts_at(daemon: Daemon, caller: Mapping[str, str]) -> frozenset[str]:
    """It reads the caller's working folder, which may take long."""
    if not (path := caller.get("PWD")):
        return frozenset()
    return frozenset(daemon.store.projects().of(locate(path, daemon.device.id).checkout).checkouts)
