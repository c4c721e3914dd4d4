"""The command that checks a hub's data, and mends it."""

import shutil
import time
from contextlib import closing, nullcontext
from pathlib import Path

import click
import msgspec

from mmwd.cli.output import json_option, print_json, say, say_losses
from mmwd.errors import MmwdError
from mmwd.files import private_folder, try_lock
from mmwd.hub.db.checking import accept_losses, check_everything, losses_by_account
from mmwd.hub.db.storage import SQLITE_FILE, Storage, data_folder
from mmwd.memory.repair.rebuilding import incident
from mmwd.memory.store.sql.guarded import suspect_mark
from mmwd.texts import tr

_RESTARTING_S, _REBUILDING_S = 3, 3600


def _checked(folder: Path, *, is_owner: bool) -> Storage:
    storage = Storage(folder, is_owner=is_owner)
    try:
        sum(check_everything(storage))
    except BaseException:
        storage.db.close()
        raise
    return storage


def _checked_and_rebuilt(folder: Path, *, is_owner: bool) -> Storage:
    """A hub that is running rebuilds its own file, once that is marked."""
    mark, deadline = suspect_mark(folder / SQLITE_FILE), time.monotonic() + _REBUILDING_S
    try:
        if not mark.exists():
            return _checked(folder, is_owner=is_owner)
    except Exception:
        if not mark.exists():
            raise
    while mark.exists() and not is_owner and time.monotonic() < deadline:
        time.sleep(0.1)
    return _checked(folder, is_owner=is_owner)


def _await_devices(storage: Storage, patience_s: float) -> None:
    """For as long as they go on sending."""
    left, deadline = storage.work.count("holes"), time.monotonic() + patience_s
    while left and time.monotonic() < deadline:
        time.sleep(0.1)
        if (now := storage.work.count("holes")) != left:
            left, deadline = now, time.monotonic() + patience_s


@click.command()
@click.option("--repair", is_flag=True, help="Give devices time to send what is damaged, and say what is still lost.")
@click.option("--wait", default=10.0, show_default=True, help="Seconds without progress after which to stop waiting.")
@json_option
def verify(repair: bool, wait: float, as_json: bool) -> None:
    """Check every byte against its hash, and set damage aside. The hub may go on running.

    \b
    mmw-hub verify
    mmw-hub verify --repair
    """
    folder = private_folder(data_folder())
    if suspect_mark(folder / SQLITE_FILE).exists():
        time.sleep(_RESTARTING_S)  # A hub that has met damage lets go of the folder for a moment.
    with (lock := try_lock(folder / "hub.lock")) or nullcontext():
        storage = _checked_and_rebuilt(folder, is_owner=bool(lock))
        event, was_damaged = incident(storage.file), storage.is_damaged()
        if repair and lock:
            shutil.rmtree(storage.indexes, ignore_errors=True)
    with closing(storage.db):
        if repair:
            _await_devices(storage, 0 if lock and not storage.postgres else wait)
            accept_losses(storage)
        lost = msgspec.to_builtins(losses_by_account(storage))
    if as_json:
        print_json({"damaged": was_damaged, "incident": event, "lost": lost})
    else:
        say(event or (tr("Damage was found and set aside.") if was_damaged else tr("No new damage was found.")))
        for account, losses in lost.items():
            say(tr("Account {name}:", name=account))
            say_losses(losses)
        say(tr("A device that holds any of these sends it when it next syncs.") if lost else tr("Nothing is lost."))
    if was_damaged and not repair:
        raise MmwdError(tr("Run `mmw-hub verify --repair`."))
