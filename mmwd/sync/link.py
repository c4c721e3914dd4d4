"""This device's name, the account that it is linked to, and a person's consent to upload."""

import hashlib
import os
import socket
from collections.abc import Iterable
from pathlib import Path

import msgspec

from mmwd.clients import CLIENTS
from mmwd.errors import UsageError
from mmwd.paths import StateFolder
from mmwd.settings import load_json, save_json
from mmwd.sync.endpoint import Endpoint
from mmwd.texts import tr


class Identity(msgspec.Struct):
    id: str
    name: str
    place: str


class Link(msgspec.Struct, frozen=True):
    endpoint: Endpoint
    account: str
    account_name: str
    download: tuple[str, ...] = ("all",)  # Or ("notes",), or projects.
    device: str = ""  # Whose credential the endpoint has. Empty while it still has the account's key.
    key_hash: str = ""  # Of that key.

    def is_for(self, given: Endpoint) -> bool:
        is_same_key = given.key == self.endpoint.key or hash_of(given.key) == self.key_hash
        return given.base == self.endpoint.base and is_same_key


class Receipt(msgspec.Struct, frozen=True):
    account: str
    device: str
    sources: tuple[tuple[str, str], ...]  # Clients, each with a folder.
    given: str


def hash_of(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()


def _place(state: StateFolder) -> str:
    machine = Path("/etc/machine-id")
    mark = machine.read_bytes() if machine.exists() else b""
    return hashlib.sha256(mark + os.fsencode(state.root.resolve())).hexdigest()[:16]


def identity(state: StateFolder) -> Identity:
    """A state folder that was copied elsewhere is a new device, and needs consent of its own."""
    known = load_json(state.device, Identity)
    if known is None or known.place != _place(state):
        known = Identity(os.urandom(8).hex(), socket.gethostname().partition(".")[0][:64] or "device", _place(state))
        save_json(state.device, known)
    return known


def rename_device(state: StateFolder, name: str) -> None:
    if not (0 < len(name.strip()) <= 64 and name.isprintable()):
        raise UsageError(tr("A device's name has 1 to 64 characters, on one line."))
    save_json(state.device, msgspec.structs.replace(identity(state), name=name.strip()))


def load_link(state: StateFolder) -> Link | None:
    return load_json(state.link, Link)


def load_receipt(state: StateFolder, link: Link | None) -> Receipt | None:
    """The receipt, if it is for this account and this device."""
    receipt = load_json(state.receipt, Receipt)
    return (
        receipt
        if link and receipt and (receipt.account, receipt.device) == (link.account, identity(state).id)
        else None
    )


def uncovered(receipt: Receipt | None, sources: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
    return [source for source in sources if not receipt or source not in receipt.sources]


def lacks_consent(receipt: Receipt | None, sources: list[tuple[str, str]]) -> bool:
    """A new client is only listed, as is a further default folder. Any other new folder means another sessions home."""
    if receipt is None:
        return True
    missing, clients = uncovered(receipt, sources), {client for client, _ in receipt.sources}
    return bool(missing) and (
        len(missing) == len(sources)
        or any(client in clients and not _is_further(client, folder) for client, folder in missing)
    )


def _is_further(client: str, folder: str) -> bool:
    """Such as Xcode's, for Claude Code."""
    further = CLIENTS[client].other_folders if client in CLIENTS else ()
    return any(folder.endswith(f"/{each.partition('/*')[0]}") for each in further)
