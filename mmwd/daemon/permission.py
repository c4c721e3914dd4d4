"""What the person allows to leave this device, at this moment."""

from functools import cached_property

from mmwd.capture.exclusion import Exclusions
from mmwd.memory.erasure import driver
from mmwd.memory.memory import Memory
from mmwd.memory.store.entries import Note
from mmwd.memory.store.model import Branch, Folder, Session, is_pulled
from mmwd.paths import StateFolder
from mmwd.sync.link import Link, load_receipt


class Permission:
    def __init__(self, state: StateFolder, link: Link, memory: Memory) -> None:
        self.receipt = load_receipt(state, link)
        self._exclusions, self._memory = Exclusions(state.exclusions, memory.store), memory

    def is_private(self, session: Session) -> bool:
        if not session.folders:  # It could be from any project, so it stays here if any is left out.
            return self._leaves_any_out
        return bool(self._exclusions.of_session(session))

    def is_private_at(self, subject: str, folder: Folder) -> bool:
        return bool(self._exclusions.judge(subject, [folder]))

    @cached_property
    def _leaves_any_out(self) -> bool:
        self._exclusions.look_for_files({folder for each in self._memory.archive.sessions() for folder in each.folders})
        return bool(self._exclusions.names())

    def is_cleared(self, branch: Branch) -> bool:
        return driver.is_cleared(self._memory, branch)

    def keeps_session(self, session: Session) -> bool:
        """Whether some of it was written here, and is not to be uploaded."""
        own = [b for b in self._memory.archive.branches_of(session) if b.shared < b.length and not is_pulled(b.source)]
        allowed = self.receipt.sources if self.receipt else ()
        return any((each.client, each.source) not in allowed for each in own) or (
            bool(own) and self.is_private(session)
        )

    def keeps_note(self, note: Note) -> bool:
        return self._exclusions.is_private(note) and not self._memory.store.ledger.is_shared(note.id)
