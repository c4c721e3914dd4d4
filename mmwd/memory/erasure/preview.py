"""An order to forget, as a person is shown it before they agree."""

import msgspec

from mmwd import clock
from mmwd.memory.browse.sessions import describe
from mmwd.memory.browse.views import Viewer
from mmwd.memory.erasure import forks
from mmwd.memory.erasure.forgetting import Doomed
from mmwd.memory.memory import Memory
from mmwd.memory.store.model import Session

_NOTE_CHARACTERS = 100


class Listed(msgspec.Struct):
    id: str
    title: str
    when: str = ""
    project: str = ""
    files: list[str] = []  # Of a project's memory folder.


class Preview(msgspec.Struct):
    sessions: list[Listed] = []
    notes: list[Listed] = []
    blanked: list[Listed] = []  # Forks, which lose what they copied.
    other_holders: list[Listed] = []  # They hold the same messages, may have had them first, and keep them.


def preview(memory: Memory, doomed: Doomed) -> Preview:
    viewer = Viewer(memory)

    def listed(session: Session, files: list[str]) -> Listed:
        about = describe(viewer, session)
        return Listed(session.session, about.title, about.updated, about.project, sorted(set(files)))

    going, projects = doomed.all_sessions, memory.store.projects()
    files = {each.session.key: [b.name for b in each.files] for each in doomed.pasts if each.session.is_memory_folder}
    holders = [forks.holders(memory.archive, memory.index.catalog, each) for each in going]
    keys = {each.key for each in going}
    copies = {other.key: other for each in holders for other in each.copies if other.key not in keys}
    unclear = {other.key: other for each in holders for other in each.unclear if other.key not in keys}
    return Preview(
        [listed(each, files.get(each.key, [])) for each in going],
        [
            Listed(note.id, note.text[:_NOTE_CHARACTERS], clock.to_iso(note.created), projects.label(note.folder))
            for note in doomed.notes
        ],
        [listed(each, []) for each in copies.values()],
        [listed(each, []) for each in unclear.values()],
    )
