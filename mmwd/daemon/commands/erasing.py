"""Commands that forget and redact, and list what was masked."""

import contextlib
import os
from collections.abc import Callable
from functools import partial
from typing import TypeVar

import anyio
import msgspec
from anyio import to_thread

from mmwd import clock
from mmwd.capture.projects import locate
from mmwd.capture.unread import forget_unread
from mmwd.daemon.commands.base import Commands, Json
from mmwd.daemon.ingest.care import make_room_for
from mmwd.errors import MmwdError, NotFoundError, UsageError
from mmwd.memory.browse.projects import one_project
from mmwd.memory.browse.secrets import Secret, list_secrets
from mmwd.memory.erasure import driver, forgetting, secrets
from mmwd.memory.erasure.preview import Preview, preview
from mmwd.memory.store.device.agreement import Agreement
from mmwd.memory.store.entries import Rule
from mmwd.memory.store.model import pulled_from
from mmwd.memory.store.projects.areas import Area, area_of_folder, area_of_project
from mmwd.memory.store.projects.paths import folder_at
from mmwd.sync import wire
from mmwd.sync.cycle import Syncer
from mmwd.sync.failures import HubError
from mmwd.sync.link import load_link
from mmwd.sync.pieces import Budget
from mmwd.sync.remote import ask_account, ask_quickly
from mmwd.texts import tr

T = TypeVar("T")
_CYCLE_PATIENCE_S, _HUB_PATIENCE_S = 3, 15


class Erasing(Commands):
    def _area(self, given: str) -> tuple[str, Area]:
        """With what to call it. A bare word is a project's name, or else a folder, as it is for `exclude`."""
        projects, device = self._store.projects(), self._daemon.device.id
        path, beside = self._as_folder(given), self._as_folder(f"./{given}")
        if not path and os.path.isdir(beside):
            folder = locate(beside, device)
            others = [
                each
                for each in projects.named(given, exact=True)
                if each.id != projects.of(folder.checkout).id or folder.inside
            ]
            if others and not any(folder.checkout.id in each.checkouts and not folder.inside for each in others):
                raise UsageError(
                    tr(
                        "{name} is both a folder here and a project. Write ./{name} for the folder, or {project} for "
                        "the project.",
                        name=given,
                        project=others[0].id,
                    )
                )
            path = beside
        if not path:
            project = one_project(projects, given)
            return project.label, area_of_project(project)
        area = area_of_folder(locate(path, device), on_any_device=False)
        known = [folder for session in self._memory.archive.sessions() for folder in session.folders]
        if not (
            os.path.isdir(path)
            or self._store.coverage().covers(area, [*known, *map(folder_at, projects.checkouts.values())])
        ):
            raise NotFoundError(tr("There is no project {name!r}. `mmwctl projects` shows their names.", name=given))
        return path, area

    def _doomed(self, ids: list[str], project: str, before: str, issued: int) -> tuple[str, forgetting.Doomed]:
        if ids:
            return "", forgetting.by_ids(self._memory, ids, self._daemon.device.id)
        name, area = self._area(project) if project else ("", frozenset[int]())
        return name, forgetting.by_rule(self._store, forgetting.new_rule(self._daemon.device.id, area, before, issued))

    async def _find_doomed(
        self, ids: list[str], project: str, before: str, issued: int
    ) -> tuple[str, forgetting.Doomed]:
        """Looking at every file costs more as a memory grows.

        For a known id, the watcher has told of all that is new.
        """
        find = partial(to_thread.run_sync, self._doomed, ids, project, before, issued)
        if ids and not self._daemon.ingest.polls:
            await self._settle(is_for_erasure=True)
            with contextlib.suppress(NotFoundError):
                return await find()
        await self._settle(thorough=True, is_for_erasure=True)
        return await find()

    async def _hub_time(self) -> int:
        """Or this device's, if that is later. The cycle also brings what a rule should be judged by."""
        with anyio.move_on_after(_CYCLE_PATIENCE_S):
            await self._daemon.syncing.cycle_now()
        syncer = self._daemon.syncing.syncer
        return clock.now() + max(0, syncer.behind_ms if syncer else 0)

    async def _only_on_hub(self, rule: Rule, here: Preview) -> Preview | None:
        """None if the hub cannot be asked."""
        if not (syncer := self._daemon.syncing.syncer):
            return None if load_link(self._daemon.state) else Preview()
        with contextlib.suppress(HubError):
            there = await ask_quickly(syncer.hub, "preview", wire.PreviewCall(await syncer.caller(), rule), Preview)
            known = {each.id for part in msgspec.structs.astuple(here) for each in part}
            return Preview(
                *([each for each in part if each.id not in known] for part in msgspec.structs.astuple(there))
            )
        return None

    async def forget(
        self, ids: list[str], project: str, before: str, is_confirmed: bool, agreed: Json | None = None
    ) -> Json:
        """`agreed` is the answer that a person was shown. Nothing that has come since is taken."""
        issued = agreed["issued"] if agreed else 0 if ids else await self._hub_time()
        name, doomed = await self._find_doomed(ids, project, before, issued)
        doomed = doomed.only({*agreed["sessions"], *agreed["notes"]}) if agreed else doomed
        here = await to_thread.run_sync(preview, self._memory, doomed)
        there = Preview() if ids else await self._only_on_hub(doomed.rule, here)
        whole = Preview(*map(list.__add__, *map(msgspec.structs.astuple, (here, there or Preview()))))
        answer = {
            "sessions": [each.id for each in whole.sessions],
            "notes": [each.id for each in whole.notes],
            "project": name,
            "titles": [each.title for each in whole.sessions],
            "listed": whole,
            "hub_was_asked": there is not None,
            "issued": doomed.rule.issued,
        }
        if not is_confirmed:
            return answer
        await self._erase(partial(self._forget, doomed))
        return answer | await self._spread_erasure()

    async def _erase(self, erasure: Callable[[], T]) -> T:
        return await to_thread.run_sync(make_room_for, erasure, self._daemon.state, self._memory)

    def _forget(self, doomed: forgetting.Doomed) -> None:
        link, agreement = load_link(self._daemon.state), Agreement(self._store)
        forgetting.forget(self._store, doomed, pulled_from(link.account if link else "none"))
        forget_unread(self._store, doomed.rule)
        for session in doomed.all_sessions:
            agreement.drop_session(*session.key)

    async def secrets(self, project: str) -> Json:
        remark = await self._freshen()

        def listed() -> list[Secret]:
            label = one_project(self._store.projects(), self._project_name(project)).label if project else ""
            return [each for each in list_secrets(self._memory) if not label or label in each.projects]

        return {"secrets": await to_thread.run_sync(listed), **remark}

    async def redact(self, secret: str) -> Json:
        await self._settle(is_for_erasure=True)
        places, is_on_hub = await self._erase(partial(secrets.redact, self._store, secret))
        spread = await self._spread_erasure()
        if spread["hub"] != "none" and not is_on_hub:
            spread = {"hub": "unaware", "devices_to_confirm": [], "devices_out_of_reach": []}
        return {"places": places} | spread

    async def _spread_erasure(self) -> Json:
        """Finish it here, wait for the hub to, and name who has yet to."""
        self._daemon.announce_write()
        try:
            await self._settle(is_for_erasure=True)
        except MmwdError:  # On a full disk, an index that was thrown away may have to wait.
            if not await to_thread.run_sync(driver.has_left_no_bytes, self._memory):
                raise
        own, account = self._daemon.device.id, None
        if not load_link(self._daemon.state):
            return {"hub": "none", "devices_to_confirm": [], "devices_out_of_reach": []}
        with anyio.move_on_after(_HUB_PATIENCE_S), contextlib.suppress(HubError):
            await self._daemon.syncing.cycle_now()
            if (syncer := self._daemon.syncing.syncer) and not await to_thread.run_sync(_has_unsent_erasures, syncer):
                while (account := await ask_account(syncer.hub, wire.AccountCall())).is_erasing:
                    await anyio.sleep(0.05)
        if account is None:
            names = await to_thread.run_sync(self._memory.archive.device_names)
            waiting = [name for device, name in names.items() if device != own]
            return {"hub": "pending", "devices_to_confirm": waiting, "devices_out_of_reach": []}
        others = [each for each in account.devices if each.id != own and not each.has_erased]
        return {
            "hub": "erasing" if account.is_erasing else "confirmed",
            "devices_to_confirm": [each.name for each in others if not each.revoked],
            "devices_out_of_reach": [*(each.name for each in others if each.revoked), *account.gone],
        }


def _has_unsent_erasures(syncer: Syncer) -> bool:
    return bool(syncer.pusher.entries(Budget(), only_erasures=True))
