"""Commands about notes."""

from collections.abc import Callable
from typing import TypeVar

import msgspec
from anyio import to_thread

from mmwd.daemon.commands.base import Commands, Json
from mmwd.memory.browse.views import Viewer
from mmwd.memory.store.notes import Draft, Notes

T = TypeVar("T")


class NoteCommands(Commands):
    async def _change(self, change: Callable[[Notes], T]) -> T:
        result = await to_thread.run_sync(change, Notes(self._store))
        self._daemon.announce_write()
        return result

    async def remember(self, draft: Json) -> Json:
        def save(notes: Notes) -> Json:
            by = msgspec.structs.replace(self._daemon.provenance(self._daemon.folder_of(self._caller)), client="mmwctl")
            note = notes.remember(msgspec.convert(draft, Draft), by)
            own = list(map(Viewer(self._memory).note, notes.conflicts(note)))
            return self._daemon.with_team(
                self._caller, lambda team: {"id": note.id, "conflicts": own + team.rivals(self._store.projects(), note)}
            )

        self._daemon.require_writable()
        return await self._change(save)

    async def notes(self, workspace: str, only_conflicts: bool, everything: bool) -> Json:
        viewer = await to_thread.run_sync(Viewer, self._memory)
        team = await to_thread.run_sync(self._daemon.team, self._caller, abandon_on_cancel=True)
        hits = await to_thread.run_sync(lambda: team.with_conflicts([viewer.note(note) for note in viewer.notes.all()]))
        hits = [hit for hit in hits if workspace.casefold() in ("", hit.workspace.casefold())]
        hits = [hit for hit in hits if everything or not (hit.hidden or hit.overruled)]
        return {"notes": [hit for hit in hits if hit.conflict or not only_conflicts]}

    async def hide_note(self, id: str, source_id: str, hidden: bool) -> Json:
        def hide(notes: Notes) -> Json:
            chosen = notes.from_source(source_id) if source_id else [notes.get(id)]
            for note in chosen:
                notes.set_flag(note, "hidden", hidden)
            return {"notes": [note.id for note in chosen]}

        return await self._change(hide)

    async def settle_note(self, id: str) -> Json:
        return {"overruled": [note.id for note in await self._change(lambda notes: notes.settle(notes.get(id)))]}

    async def validate(self, source_id: str, current_hash: str) -> dict[str, int]:
        return await self._change(lambda notes: notes.validate(source_id, current_hash))
