"""Commands about notes."""

import msgspec
from anyio import to_thread

from mmwd.daemon.commands.base import Commands, Json
from mmwd.memory.browse.views import Viewer
from mmwd.memory.store.notes import Draft, Notes


class NoteCommands(Commands):
    async def remember(self, draft: Json) -> Json:
        self._daemon.require_writable()
        viewer = Viewer(self._memory)
        by = msgspec.structs.replace(self._daemon.context(self._caller).by, client="mmwctl")
        note = await to_thread.run_sync(viewer.notes.remember, msgspec.convert(draft, Draft), by)
        self._daemon.announce_write()
        return {"id": note.id, "conflicts": [viewer.note(other) for other in viewer.notes.conflicts(note)]}

    async def notes(self, workspace: str, only_conflicts: bool, everything: bool) -> Json:
        viewer = Viewer(self._memory)
        hits = await to_thread.run_sync(lambda: [viewer.note(note) for note in viewer.notes.all()])
        hits = [hit for hit in hits if workspace.casefold() in ("", hit.workspace.casefold())]
        return {
            "notes": [
                h for h in hits if (everything or not (h.hidden or h.overruled)) and (h.conflict or not only_conflicts)
            ]
        }

    async def hide_note(self, id: str, source_id: str, hidden: bool) -> Json:
        notes = Notes(self._store)
        chosen = notes.from_source(source_id) if source_id else [notes.get(id)]
        for note in chosen:
            await to_thread.run_sync(notes.set_flag, note, "hidden", hidden)
        self._daemon.announce_write()
        return {"notes": [note.id for note in chosen]}

    async def settle_note(self, id: str) -> Json:
        notes = Notes(self._store)
        losers = await to_thread.run_sync(notes.settle, notes.get(id))
        self._daemon.announce_write()
        return {"overruled": [note.id for note in losers]}

    async def validate(self, source_id: str, current_hash: str) -> dict[str, int]:
        counts = await to_thread.run_sync(Notes(self._store).validate, source_id, current_hash)
        self._daemon.announce_write()
        return counts
