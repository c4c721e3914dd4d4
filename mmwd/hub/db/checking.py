"""Look for damage in all that a hub holds."""

import random
from contextlib import suppress

from mmwd.errors import NotFoundError
from mmwd.hub.db.storage import Storage
from mmwd.memory.repair.losses import Loss, losses
from mmwd.memory.repair.rebuilding import close_incident
from mmwd.memory.repair.scrub import Steps, check_frames


def check_everything(storage: Storage) -> Steps:
    yield from storage.db.check()
    memories = storage.work.memories()
    for memory in random.sample(memories, len(memories)):
        with suppress(NotFoundError):
            if storage.work.erasures([memory]):  # Unless it was deleted meanwhile.
                yield from check_frames(storage.store(memory).archive)


def losses_by_account(storage: Storage) -> dict[str, list[Loss]]:
    holding = set(storage.work.memories())
    found = {each.name: losses(storage.store(each.id)) for each in storage.accounts.all() if each.id in holding}
    return {name: each for name, each in found.items() if each}


def accept_losses(storage: Storage) -> None:
    for memory in storage.work.memories():
        storage.store(memory).archive.accept_holes()
    close_incident(storage.file)
