"""Fold a transcript's messages into turns, whichever client wrote them."""

from bisect import bisect_left, bisect_right
from operator import neg
from typing import Any

import msgspec

from mmwd.clients.base import is_folder
from mmwd.clients.work.actions import Ask, Plan, Shell, Todo, Todos, gist
from mmwd.clients.work.errors import errors_in
from mmwd.clients.work.messages import Call, Mark, Message, Prompt, Prose, Result, Role
from mmwd.clients.work.records import Overview, Record, Tokens, Undo, digest
from mmwd.memory.index.work import effects
from mmwd.memory.index.work.effects import Intent
from mmwd.memory.index.work.rows import SLOT_MS, Change, Ending, Failure, Rows, Spent, Turn
from mmwd.memory.index.work.titles import Worth, as_title, worth_of

_OPEN_CALLS, _EARLY, _SLOTS, _REPLIES = 256, 16, 64, 16
_EARLY_CHARACTERS = 2000
_MODELS_ROLES = ("assistant", "thinking", "tool_input")
_NO_TOKENS = Tokens()
_KEY_CHARACTERS = 200
_LONG_ANSWER = 200
_LABEL_CHARACTERS = 200


class _OpenCall(msgspec.Struct, array_like=True, gc=False):
    message: int
    intent: Intent | None
    is_shell: bool
    result: int = 0
    is_running: bool = False
    has_failed: bool = False


class _Early(msgspec.Struct, array_like=True, gc=False):
    """A result that was written before its call, as quick ones sometimes are."""

    id: int
    result: Result


class _Held(msgspec.Struct, array_like=True, gc=False):
    """A message in its slot."""

    id: int
    role: Role
    is_counted: bool


class _Reply(msgspec.Struct, array_like=True, gc=False):
    slot: int
    tokens: Tokens


class _State(msgspec.Struct, omit_defaults=True):
    turn: Turn | None = None
    starts: list[int] = []  # Of every turn.
    parents: list[int] = []  # For every turn, the one that stood last when it began; -1 for none.
    calls: dict[str, _OpenCall] = {}
    early: dict[str, _Early] = {}
    slots: dict[int, _Held] = {}
    replies: dict[int, _Reply] = {}  # By digest.
    todos: list[Todo] = []
    folder: str = ""
    git_branch: str = ""
    model: str = ""
    earlier_answer: int = 0
    earlier_ending: Ending = "unfinished"
    changed: list[str] = []  # In this turn.
    worth: Worth = Worth.NONE


def _trim(remembered: dict[Any, Any], size: int) -> None:
    if len(remembered) > size:
        del remembered[next(iter(remembered))]


class Recorder:
    """For each line: `enter` its record, `add` its messages, and `leave` it. It goes on from a state that it gave."""

    def __init__(self, branch: int, overview: Overview, state: bytes, folder: str) -> None:
        """`folder` is where the session began, for a client whose lines do not say."""
        self._branch, self._overview = branch, overview
        self._state = msgspec.msgpack.decode(state, type=_State) if state else _State()
        self._state.folder = self._state.folder or folder
        self._rows = Rows()
        self._spent: dict[tuple[int, int, str], Spent] = {}
        self._record = Record("")

    @property
    def git_branch(self) -> str:
        return self._state.git_branch

    def finish(self) -> tuple[Rows, bytes]:
        self._rows.turns += filter(None, [self._state.turn])
        self._rows.spent = [each for key, each in self._spent.items() if each != Spent(self._branch, *key)]
        return self._rows, msgspec.msgpack.encode(self._state)

    def enter(self, record: Record) -> None:
        state, self._record = self._state, record
        if record.model:
            state.model = record.model[:_LABEL_CHARACTERS]
        if record.folder not in ("", state.folder) and is_folder(record.folder):
            state.folder = record.folder
        if record.git_branch != state.git_branch and record.git_branch.strip("*"):
            state.git_branch = record.git_branch[:_LABEL_CHARACTERS]

    def add(self, id: int, when: int, message: Message) -> int:
        """For a result, gives the id of its call."""
        is_rewritten = self._replace(message.claims) if message.claims else False
        turn = self._turn_for(id, when, message, is_rewritten)
        turn.last, turn.ended, turn.git_branch = id, when, self._state.git_branch
        is_counted = self._count(turn, when, message)
        if message.slot:
            self._state.slots[message.slot] = _Held(id, message.role, is_counted)
            _trim(self._state.slots, _SLOTS)
        ending, call = turn.ending, 0
        if isinstance(message, Result):
            call = self._add_result(turn, id, when, message)
        elif isinstance(message, Call):
            self._add_call(turn, id, message)
            if early := self._state.early.pop(message.id, None):
                self._rows.answered_early.append((early.id, self._add_result(turn, early.id, when, early.result)))
        elif not message.is_aside:
            self._add_words(turn, id, when, message)
        if message.is_aside or self._record.is_cut_short:
            turn.ending = ending
        return call

    def leave(self, record: Record, when: int) -> None:
        if not (turn := self._state.turn):
            return
        if record.usage:
            self._add_usage(turn, when, record.usage.reply, record.usage.tokens)
        for given in record.changed:
            if (path := effects.resolved(given, self._state.folder)) not in self._state.changed:
                self._state.changed.append(path)
                self._rows.changes.append(Change(self._branch, turn.number, turn.last, when, path, "edited", None))
        if record.undo:
            self._undo(record.undo)

    def knows_call(self, call: str) -> bool:
        return call in self._state.calls

    def count_all_as_copied(self) -> None:
        """A fork marks only some of its copies, and so shows late that those before them are copies too."""
        overview = self._overview
        overview.copies, overview.messages = overview.copies + overview.messages, 0
        overview.first_said = overview.last_said = overview.task = 0
        overview.has_substance, self._state.worth = False, min(self._state.worth, Worth.COPIED)
        if self._state.turn:
            self._state.turn.is_copy = True

    # Turns

    def _turn_for(self, id: int, when: int, message: Message, is_rewritten: bool) -> Turn:
        turn = self._state.turn
        if turn and message.is_aside:
            return turn
        if isinstance(message, Prompt) and message.timing in ("between", "during") and not is_rewritten:
            if turn and message.timing == "during" and turn.ending == "unfinished":
                turn.ending = "continued"
            if message.follows is not None:
                self._go_back_to(bisect_right(self._state.starts, message.follows) - 1)
        elif turn and (message.is_copy or not turn.is_copy or message.role not in _MODELS_ROLES):
            return turn  # Otherwise a fork goes on by itself in the middle of a turn that it has copied.
        return self._open_turn(id, when, message)

    def _open_turn(self, id: int, when: int, message: Message) -> Turn:
        state, start = self._state, self._record.offset
        self._rows.turns += filter(None, [state.turn])
        key = digest(f"{message.origin or when}/{message.variant}/{message.text[:_KEY_CHARACTERS]}")
        state.parents.append(next(iter(self._standing(1)), -1))
        state.starts.append(start)
        state.turn = Turn(self._branch, len(state.starts) - 1, key, start, id, id, when, when, is_copy=message.is_copy)
        state.slots = {slot: held for slot, held in state.slots.items() if held.role == "user"}
        state.early = {}
        state.changed, state.earlier_answer, state.earlier_ending = [], 0, "unfinished"
        return state.turn

    def _standing(self, count: int) -> list[int]:
        """The numbers of the last so many turns that stand."""
        undone, found = self._overview.undone, list[int]()
        for number in reversed(range(len(self._state.starts))):
            if len(found) == count:
                break
            found += [] if number in undone else [number]
        return found

    def _go_back_to(self, number: int) -> None:
        """That turn stands, with those that led to it, and no other does."""
        if [number] != (self._standing(1) or [-1]):
            undone = set(range(len(self._state.starts)))
            while number >= 0:
                undone.remove(number)
                number = self._state.parents[number]
            self._set_undone(undone)

    def _undo(self, undo: Undo) -> None:
        starts, undone = self._state.starts, self._overview.undone
        meant = {*self._standing(undo.last), *range(bisect_left(starts, undo.start), bisect_left(starts, undo.end))}
        self._set_undone(undone - meant if undo.is_lifted else undone | meant)

    def _set_undone(self, numbers: set[int]) -> None:
        self._overview.undone = numbers
        if bisect_right(self._state.starts, self._overview.topic_offset) - 1 in numbers:
            self._state.worth = Worth.NONE

    # Messages

    def _replace(self, claims: tuple[int, ...]) -> bool:
        """Gives whether the prompt of this turn was among them."""
        state, turn, is_prompt = self._state, self._state.turn, False
        for held in filter(None, (state.slots.pop(slot, None) for slot in claims)):
            self._rows.replaced.append((held.id, self._branch))
            self._overview.messages -= held.is_counted and self._overview.messages > 0
            if turn and held.id >= turn.first:
                is_prompt |= held.id == turn.prompt
                turn.messages, turn.calls = turn.messages - 1, turn.calls - (held.role == "tool_input")
                turn.waiting = [each for each in turn.waiting if each != held.id]
                turn.prompt = 0 if held.id == turn.prompt else turn.prompt
                if held.id == turn.answer:
                    turn.answer, turn.ending = state.earlier_answer, state.earlier_ending
        return is_prompt

    def _count(self, turn: Turn, when: int, message: Message) -> bool:
        """Gives whether it is among the transcript's own messages."""
        overview = self._overview
        if message.role in ("event", "summary"):
            return False
        turn.messages += 1
        if overview.is_chore:
            return False
        if message.is_copy:
            overview.copies += 1
            return False
        overview.messages += 1
        if when > overview.last_said:
            overview.last_said = when
        if not 0 < overview.first_said <= when:
            overview.first_said = when
        return True

    def _add_words(self, turn: Turn, id: int, when: int, message: Prompt | Prose | Mark) -> None:
        state = self._state
        if isinstance(message, Mark):
            if message.kind == "api_error":
                turn.ending, turn.trouble = "failed", id
            elif message.kind == "interrupted" and turn.ending != "refused":
                turn.ending = "interrupted"
        elif isinstance(message, Prompt) and message.timing == "waiting":
            turn.waiting.append(id)
        elif isinstance(message, Prompt):
            turn.prompt = turn.prompt or id
            self._add_said(turn, when, message)
        elif message.role == "assistant":
            state.earlier_answer, state.earlier_ending = turn.answer, turn.ending
            turn.answer, turn.ending = id, "answered"
            state.calls = {name: call for name, call in state.calls.items() if call.is_running or not call.result}
            self._add_said(turn, when, message)

    def _add_said(self, turn: Turn, when: int, message: Prompt | Prose) -> None:
        overview, worth = self._overview, self._state.worth
        if message.is_copy:
            self._offer_title(title := as_title(message.text), min(worth_of(title), Worth.COPIED))
            return
        self._spend(turn, when // SLOT_MS, int(not overview.is_chore), _NO_TOKENS)
        if isinstance(message, Prompt):
            overview.task = overview.task or digest(message.text.strip())
            if worth < Worth.TELLING:
                self._offer_title(title := as_title(message.text), worth_of(title))
            overview.has_substance |= self._state.worth >= Worth.COMMAND
            return
        overview.has_substance |= len(message.text) > _LONG_ANSWER
        if worth <= Worth.THIN:
            asked = f"{overview.topic} → " if worth == Worth.THIN and overview.topic_offset >= turn.start else ""
            self._offer_title(as_title(asked + message.text), Worth.ANSWER)

    def _offer_title(self, title: str, worth: Worth) -> None:
        if worth > self._state.worth:
            self._overview.topic, self._overview.topic_offset, self._state.worth = title, self._record.offset, worth

    def _add_call(self, turn: Turn, id: int, call: Call) -> None:
        state = self._state
        state.calls.pop(call.id, None)
        state.calls[call.id] = _OpenCall(id, effects.intent_of(call, state.folder), isinstance(call.action, Shell))
        _trim(state.calls, _OPEN_CALLS)
        turn.calls += 1
        if not state.worth:
            told = call.action.purpose if isinstance(call.action, Shell) else ""
            self._offer_title(
                as_title(told or f"{'!' if call.is_by_person else call.tool} {gist(call.action)}"), Worth.CALL
            )
        if call.is_by_person:
            return
        turn.ending = "unfinished"
        self._overview.has_substance |= not call.is_copy
        if isinstance(call.action, Ask | Plan) and not call.is_aside:
            turn.proposals.append(id)
        if isinstance(call.action, Todos) and call.action.is_whole and not call.is_aside:
            turn.todos = state.todos = call.action.items
        elif isinstance(call.action, Plan) and not call.is_aside:
            turn.answer = id

    def _add_result(self, turn: Turn, id: int, when: int, result: Result) -> int:
        if not (call := self._state.calls.get(result.call)):
            self._state.early[result.call] = _Early(
                id, msgspec.structs.replace(result, text=result.text[:_EARLY_CHARACTERS])
            )
            _trim(self._state.early, _EARLY)
            return 0
        if call.result:
            self._rows.replaced.append((call.result, self._branch))
            turn.messages -= 1
            self._overview.messages -= not result.is_copy and self._overview.messages > 0
        call.result = id
        ended = self._state.calls.get(result.ends, call) if result.ends else call
        ended.is_running = result.outcome == "running"
        if ended.intent and not ended.is_running:
            self._carry_out(turn, when, ended.message, ended.intent, result)
            ended.intent = None
        if result.outcome in ("failed", "refused") and not call.has_failed:
            turn.trouble, call.has_failed = call.message, True
            turn.failures += result.outcome == "failed"
            if call.is_shell and result.outcome == "failed" and not result.is_copy:
                self._rows.failures += [Failure(each, when, id, self._branch) for each in errors_in(result.text)]
        if result.outcome in ("refused", "interrupted"):
            turn.ending = result.outcome
        return call.message

    def _carry_out(self, turn: Turn, when: int, call: int, intent: Intent, result: Result) -> None:
        state, commits = self._state, len(self._rows.commits)
        effects.carry_out(intent, result, turn, call, when, self._rows)
        if result.outcome == "ok":
            state.changed += intent.files.keys() - state.changed
        if intent.todos and result.outcome == "ok":
            turn.todos = state.todos = effects.with_changes(state.todos, intent.todos, result.created)
        if len(self._rows.commits) > commits and not result.is_aside:  # Most clients name no branch after the first.
            state.git_branch = self._rows.commits[-1].git_branch or state.git_branch

    # Tokens

    def _add_usage(self, turn: Turn, when: int, reply: str, tokens: Tokens) -> None:
        replies, slot = self._state.replies, when // SLOT_MS
        if before := replies.pop(key := digest(reply), None):
            slot = before.slot
            self._spend(turn, slot, 0, Tokens._make(map(neg, before.tokens)))
        self._spend(turn, slot, 0, tokens)
        if reply:
            replies[key] = _Reply(slot, tokens)
            _trim(replies, _REPLIES)

    def _spend(self, turn: Turn, slot: int, messages: int, tokens: Tokens) -> None:
        key = turn.number, slot, self._state.model
        spent = self._spent.get(key) or self._spent.setdefault(key, Spent(self._branch, *key))
        spent.messages += messages
        spent.input += tokens.input
        spent.cache_read += tokens.cache_read
        spent.cache_write += tokens.cache_write
        spent.output += tokens.output
