"""Where a session's work stands: its goal, what was done, what failed and what is open."""

import posixpath
import re
from itertools import islice, takewhile

import msgspec

from mmwd.clients.work.actions import Shell
from mmwd.clients.work.messages import Call
from mmwd.memory.browse.prose import without_markdown
from mmwd.memory.browse.sessions import Summary
from mmwd.memory.browse.views import Viewer, excerpt, hit_id
from mmwd.memory.browse.work.conversation import Conversation, Step
from mmwd.memory.browse.work.outline import MadeCommit, OpenTodo, outline
from mmwd.memory.index.work.rows import Turn

_TEXT_CHARACTERS = 600
_LATEST_TURNS = 3
_STEPS_AFTER_FAILURE = 40  # A failure that lies further back has been got round.
_SLIGHT = 40  # A prompt as short as "thanks" or "go on" says nothing of the work, unless tools were used for it.
_OPENER = re.compile(r"\A(?:perfect|great|excellent|done|good|all done|sure|ok|okay)[!.]\s+(?=\S)", re.IGNORECASE)
_LAST_QUESTION = re.compile(r"(?:\A|[.!?:]\s+|\n)((?:[^.!?\n]|[.!?](?=\S)){8,300}[?？])\W{0,8}\Z")
_COMPLAINT = re.compile(r"error|fail|fatal|exception|cannot|not found|no such|denied", re.IGNORECASE)
_BARE_COMMAND = re.compile(r"(?:/[\w:-]+)?\s*")
_WORD = re.compile(r"[^\W\d][\w.-]*")


class Said(msgspec.Struct):
    id: str
    text: str


class Failure(msgspec.Struct):
    id: str
    command: str
    exit_code: int | None
    complaint: str


class Standing(msgspec.Struct):
    about: Summary
    author: str = ""  # The colleague whose session it is; empty for the caller's own.
    goal: Said | None = None  # The first prompt of note.
    asked: Said | None = None  # The last one, if it is another.
    answer: Said | None = None  # The model's last words on that.
    files: list[str] = []  # Those in the project first.
    commits: list[MadeCommit] = []
    pull_requests: list[str] = []
    failure: Failure | None = None  # A command that was not seen to succeed afterwards.
    trouble: str = ""  # The API's error or the refused call that ended the last turn.
    todos: list[OpenTodo] = []
    waiting: list[str] = []  # Prompts that the model never got.
    question: str = ""  # That the model ended on.


def standing_of(viewer: Viewer, about: Summary) -> Standing:
    standing = Standing(about)
    if not (session := viewer.session(about.client, about.session)):
        return standing
    conversation = Conversation.of(viewer, session)
    if not (turns := [turn for turn in conversation.turns if (turn.prompt or turn.answer) and not turn.is_undone]):
        return standing
    ids = [id for turn in (*turns[:_LATEST_TURNS], *turns[-_LATEST_TURNS:]) for id in (turn.prompt, turn.answer)]
    places = [each for each in viewer.index.catalog.places(ids) if not viewer.is_forgotten(each)]
    texts = {id: message.text for id, message in viewer.read(places).items()}

    def first_of_note(among: list[Turn]) -> Turn:
        worded = [each for each in among if not _BARE_COMMAND.fullmatch(texts.get(each.prompt, ""))] or among
        return next((each for each in worded if each.calls or len(texts.get(each.prompt, "")) > _SLIGHT), worded[0])

    def said(id: int, text: str) -> Said | None:
        return Said(hit_id(id), excerpt(text, _TEXT_CHARACTERS)) if text.strip() else None

    first, last = first_of_note(turns[:_LATEST_TURNS]), first_of_note(turns[: -_LATEST_TURNS - 1 : -1])
    last = last if turns[-1].ending == "answered" else turns[-1]
    answered = next((turn for turn in turns[: -_LATEST_TURNS - 1 : -1] if turn.answer), last)
    answer = last.answer or answered.answer
    standing.goal = said(first.prompt, texts.get(first.prompt, ""))
    standing.asked = said(last.prompt, texts.get(last.prompt, "")) if last is not first else None
    standing.answer = said(answer, _OPENER.sub("", without_markdown(texts.get(answer, "")[: 8 * _TEXT_CHARACTERS])))
    if asking := _LAST_QUESTION.search(without_markdown(texts.get(turns[-1].answer, "")[-400:])):
        standing.question = asking[1].strip()
    standing.failure = _failure(conversation, next((turn for turn in reversed(turns) if turn.calls), last))
    told = outline(conversation, count=0)
    standing.files = sorted((each.path for each in told.files if not each.undone), key=posixpath.isabs)
    standing.commits, standing.pull_requests, standing.todos = told.commits, told.pull_requests, told.todos
    for turn in (each for each in told.turns if not each.undone):
        standing.waiting, standing.trouble = turn.waiting, turn.trouble if turn.ending in ("failed", "refused") else ""
    return standing


def _command(step: Step) -> str:
    message = step.message
    return message.action.command if isinstance(message, Call) and isinstance(message.action, Shell) else ""


def _failure(conversation: Conversation, turn: Turn) -> Failure | None:
    """It has been mended if a later command with most of its words succeeded."""
    following = takewhile(lambda place: place.id <= turn.last, conversation.walk(turn.trouble)) if turn.trouble else ()
    places = list(islice(following, _STEPS_AFTER_FAILURE + 1))
    if len(places) > _STEPS_AFTER_FAILURE:
        return None
    steps = conversation.steps(place for place in places if place.role == "tool_input")
    if not (steps and (command := _command(steps[0])) and (result := steps[0].result) and result.outcome == "failed"):
        return None
    words = set(_WORD.findall(command))
    for step in steps[1:]:
        if (
            step.result
            and step.result.outcome == "ok"
            and 2 * len(words & {*_WORD.findall(_command(step))}) >= len(words)
        ):
            return None
    lines = [line for line in result.text[-20_000:].splitlines() if line.strip()]
    complaint = next((line for line in reversed(lines) if _COMPLAINT.search(line)), "".join(lines[-1:]))
    return Failure(hit_id(steps[0].place.id), excerpt(command, 200), result.exit_code, excerpt(complaint, 200))
