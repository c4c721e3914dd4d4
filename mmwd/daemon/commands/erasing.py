"""Commands that forget and redact."""

import anyio
from anyio import to_thread

from mmwd.daemon.commands.base import Commands, Json
from mmwd.memory.browse.sessions import describe
from mmwd.memory.erasure import forgetting
from mmwd.memory.store.device.agreement import Agreement
from mmwd.sync import wire
from mmwd.sync.failures import HubError
from mmwd.sync.link import load_link, pulled_from
from mmwd.sync.pieces import Budget
from mmwd.sync.remote import ask_account

_HUB_PATIENCE_S = 15


class Erasing(Commands):
    def _doomed(self, id: str, project: str, before: str) -> forgetting.Doomed:
        if id:
            return forgetting.by_id(self._memory, id)
        elsewhere = [remote.project for remote, _ in Agreement(self._store).missing()]
        return forgetting.by_rule(self._store, self._project_names(project), before, elsewhere)

    async def forget(self, id: str, project: str, before: str, is_confirmed: bool) -> Json:
        await self._settle()
        doomed = await to_thread.run_sync(self._doomed, id, project, before)
        answer = {
            "sessions": [session.session for session in doomed.sessions],
            "notes": [note.id for note in doomed.notes],
            "project": doomed.rule.project if doomed.rule else "",
            "titles": [describe(self._memory, session).title for session in doomed.sessions[:5]],
        }
        if not is_confirmed:
            return answer
        link = load_link(self._daemon.state)
        await to_thread.run_sync(forgetting.forget, self._store, doomed, pulled_from(link.account if link else "none"))
        for session in doomed.sessions:
            Agreement(self._store).drop_session(session.client, session.session)
        return answer | await self._spread_erasure()

    async def redact(self, secret: str) -> Json:
        await self._settle()
        places, is_on_hub = await to_thread.run_sync(forgetting.redact, self._store, secret)
        spread = await self._spread_erasure()
        if spread["hub"] != "none" and not is_on_hub:
            spread = {"hub": "unaware", "devices_to_confirm": []}
        return {"places": places} | spread

    async def _spread_erasure(self) -> Json:
        """Finish it here, tell the hub, and name who has yet to hear."""
        self._daemon.announce_write()
        await self._settle()
        with anyio.move_on_after(_HUB_PATIENCE_S):
            await self._daemon.syncing.cycle_now()
        syncer = self._daemon.syncing.syncer
        if syncer is None:
            return {"hub": "none", "devices_to_confirm": []}
        names = [
            name for device, name in self._memory.archive.device_names().items() if device != self._daemon.device.id
        ]
        try:
            if syncer.pusher.entries(Budget(), only_erasures=True):
                raise HubError
            devices = (await ask_account(syncer.hub, wire.AccountCall())).devices
        except HubError:
            return {"hub": "pending", "devices_to_confirm": names}
        waiting = [each.name for each in devices if not each.has_erased and each.id != self._daemon.device.id]
        return {"hub": "confirmed", "devices_to_confirm": waiting}
