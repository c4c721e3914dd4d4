"""An account's audit trail, as its owner reads it."""

from typing import Any

from mmwd.hub.accounts.accounts import Account
from mmwd.hub.db.storage import Storage
from mmwd.hub.sync.devices import Devices


def trail(storage: Storage, account: Account, limit: int) -> list[dict[str, Any]]:
    """The oldest first, with devices by name. An earlier account of the same name is none of theirs."""
    names = Devices(storage.db, account.id).names()
    events = storage.audit.latest(account.name, limit, account.created)
    for detail in (each["detail"] for each in events if "device" in each["detail"]):
        detail["device"] = names.get(detail["device"], detail["device"])
    return events
