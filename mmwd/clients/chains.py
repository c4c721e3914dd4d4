"""For a client whose records each name their parent, so that one file holds the turns that were taken back too."""

from mmwd.clients.work.messages import Call, Prompt, Prose, Result
from mmwd.clients.work.records import Follower, Record

_ROOT = -1


class ChainFollower(Follower):
    is_busy: bool = False  # A call is the last that the model has said.

    def link(self, record: Record, id: str, parent: str) -> None:
        """Tell each prompt where it goes on from. A record with no conversation stands where its parent does."""
        if not id:
            return
        above = self.offset_of(parent) if parent else _ROOT
        is_own = any(each.role not in ("summary", "event") for each in record.messages)
        self.is_new(id, record.offset if is_own or above is None else above)
        for message in record.messages:
            if isinstance(message, Prompt):
                message.follows, message.timing = above, "during" if self.is_busy else message.timing
            if isinstance(message, Call):
                self.is_busy = not message.is_by_person
            elif not (isinstance(message, Result) or (isinstance(message, Prose) and message.role == "thinking")):
                self.is_busy = False
