"""Read what is new in a branch into all that the index keeps of it. It writes nothing, so any process may do it."""

import re
from collections.abc import Iterable, Iterator

import msgspec

from mmwd.clients.work.messages import Call, Mark, Message, Prompt, Prose, Result
from mmwd.errors import NotFoundError
from mmwd.memory.index.catalog import ORDINAL_BITS, Place, Reading
from mmwd.memory.index.documents import Searched, searched
from mmwd.memory.index.parsing import Parsed, Parser, Said, found_by, origin_of, parse_branch
from mmwd.memory.index.work.recorder import Recorder
from mmwd.memory.index.work.rows import GitRun, Rows
from mmwd.memory.store.archive import Archive
from mmwd.memory.store.frames import BadFrameError
from mmwd.memory.store.model import Branch

EXTRACT_BYTES = 2 << 20  # Of a transcript, at one go.
_BLANKED_ARGUMENTS = re.compile(r"(?:(?:\*++|[\w.:+-]{1,64}+)(?:\n|\Z))*+")  # Ids, types and numbers are spared.


class Task(msgspec.Struct, array_like=True):
    branch: Branch
    reading: Reading
    folder: str  # Where its session began.


class Extract(msgspec.Struct, array_like=True):
    """The next stretch of a branch. The task's reading is as it stands after it."""

    task: Task
    size: int = 0
    has_new_parent: bool = False
    places: list[Place] = []
    texts: list[Searched] = []  # One for each place.
    work: Rows = msgspec.field(default_factory=Rows)

    @property
    def is_last(self) -> bool:
        return self.task.reading.seen >= self.task.branch.length


class _State(msgspec.Struct, array_like=True):
    parser: bytes = b""
    recorder: bytes = b""
    last_id: int = 0
    git_run: GitRun | None = None
    is_blanked: bool = False  # The lines here have been forgotten.


def _state_of(reading: Reading) -> _State:
    return msgspec.msgpack.decode(reading.state, type=_State) if reading.state else _State()


def _is_mask(words: str) -> bool:
    return words.startswith("****") and not words.strip("*\n")


def parse_rest(archive: Archive, branch: Branch, reading: Reading) -> Iterator[Parsed]:
    """The lines that are not yet indexed."""
    return parse_branch(
        archive, branch, Parser(branch.stream, reading.overview, _state_of(reading).parser), reading.parsed
    )


def extract(archive: Archive, task: Task) -> Extract:
    return _Extraction(task).run(archive)


def extract_all(archive: Archive, tasks: Iterable[Task]) -> Iterator[Extract]:
    for task in tasks:
        while not (made := extract(archive, task)).is_last:
            yield made
        yield made


class _Extraction:
    """A new branch is read from the stream's start, for its turns. Only its own part's messages are added."""

    def __init__(self, task: Task) -> None:
        self._made, self._branch, self._reading = Extract(task), task.branch, task.reading
        self._overview, self._state = task.reading.overview, _state_of(task.reading)
        self._parser = Parser(task.branch.stream, self._overview, self._state.parser)
        self._recorder = Recorder(task.branch.id, self._overview, self._state.recorder, task.folder)
        self._git_runs: list[GitRun] = []

    def run(self, archive: Archive) -> Extract:
        made, reading, state, parent = self._made, self._reading, self._state, self._overview.parent
        is_finished = True
        try:
            is_finished = self._read(archive)
        except (NotFoundError, BadFrameError):  # Forgotten meanwhile, or damaged: the others go on.
            self._overview.damaged += 1
        made.work, state.recorder = self._recorder.finish()
        made.work.git_runs = [*self._git_runs, *filter(None, [state.git_run])]
        made.has_new_parent, state.parser = self._overview.parent != parent, self._parser.state()
        reading.seen, reading.state = (
            self._branch.length if is_finished else reading.parsed,
            msgspec.msgpack.encode(state),
        )
        replaced = {message for message, _ in made.work.replaced}
        for place, content in zip(made.places, made.texts, strict=True) if replaced or self._overview.is_chore else ():
            content.text = "" if place.id in replaced or self._overview.is_chore else content.text
        return made

    def _read(self, archive: Archive) -> bool:
        """Gives whether it came to the end."""
        owners, overview = iter(archive.path(self._branch)), self._overview
        owner, end = next(owners)
        for parsed in parse_branch(archive, self._branch, self._parser, self._reading.parsed):
            line = parsed.line
            while line.end > end:
                owner, end = next(owners)
            try:
                self._take(parsed, owner.id)
            except Exception:  # An adapter has made something unfit of this line. The others go on.
                overview.damaged += 1
            if line.end <= self._branch.fork:
                overview.damaged = overview.unknown = overview.oversized = 0  # They were counted on the parent branch.
            self._reading.parsed = line.end
            self._made.size += line.end - line.offset
            if self._made.size >= EXTRACT_BYTES:
                return False
        return True

    def _take(self, parsed: Parsed, owner: int) -> None:
        recorder = self._recorder
        for record in parsed.records:
            recorder.enter(record)
        for said in parsed.messages:
            if self._is_there(said.message, words := found_by(said.message)):
                self._add(parsed, said, words, owner)
        if self._overview.copied_until == parsed.line.end:
            recorder.count_all_as_copied()
        for record in () if self._state.is_blanked else parsed.records:
            if record.usage or record.undo or record.changed:
                recorder.leave(record, record.when or self._overview.latest or self._branch.updated)

    def _is_there(self, message: Message, words: str) -> bool:
        """False for what says nothing. Of forgotten lines only the shape is left, and not even their tokens count."""
        state = self._state
        if words[:1].isalnum() and not state.is_blanked:
            return True
        if isinstance(message, Result) and self._recorder.knows_call(message.call):
            return True
        if not words or words.isspace():
            is_bare = isinstance(message, Call | Result | Mark) or (isinstance(message, Prompt) and message.images > 0)
            return is_bare and not state.is_blanked
        if isinstance(message, Prompt | Prose):
            is_blank = not words.strip("*\n")
        else:  # A pattern such as "*" is no blank, unless it stands among blanks.
            is_blank = (
                bool("*" in words and _BLANKED_ARGUMENTS.fullmatch(words)) if state.is_blanked else _is_mask(words)
            )
        if message.role != "summary":  # Titles are blanked wherever they stand.
            state.is_blanked = is_blank
        return not is_blank

    def _add(self, parsed: Parsed, said: Said, words: str, owner: int) -> None:
        """The shared part is numbered as the branch that owns it numbers it."""
        state, overview, line, message = self._state, self._overview, parsed.line, said.message
        id = state.last_id = state.last_id + 1 if state.last_id >> ORDINAL_BITS == owner else owner << ORDINAL_BITS
        when = said.when or self._branch.updated
        call = self._recorder.add(id, when, message) if parsed.records else 0
        if owner != self._branch.id:
            return
        if (run := state.git_run) and run.name == self._recorder.git_branch:
            run.last = id
        elif self._recorder.git_branch:
            self._git_runs += filter(None, [run])
            state.git_run = GitRun(id, id, self._recorder.git_branch, owner)
        role = message.role
        is_minor = message.is_copy or message.is_aside or overview.is_agent or overview.is_headless or role == "event"
        place = Place(
            id=id,
            start=line.offset,
            size=line.end - line.offset,
            part=said.part,
            role=role,
            when=when,
            origin=origin_of(message),
            variant=message.variant,
            is_copy=message.is_copy,
            is_aside=message.is_aside,
            has_failed=isinstance(message, Result) and message.outcome == "failed",
            since_call=call and id - call,
        )
        self._made.texts.append(searched(role, "" if parsed.mark else words, is_minor=is_minor))
        self._made.places.append(place)
