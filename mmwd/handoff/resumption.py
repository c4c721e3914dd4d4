"""Make a session ready for a client on this machine: as its own files, or as a copy."""

from collections.abc import Sequence
from typing import NamedTuple

from mmwd.capture.projects import locate
from mmwd.capture.restore import Restored, Restorer
from mmwd.capture.roots import Root
from mmwd.clients import CLIENTS, client_named
from mmwd.errors import UsageError
from mmwd.handoff.checkouts import checkout_for, differences, is_of_project
from mmwd.handoff.choices import continuations
from mmwd.handoff.copying import write_copy
from mmwd.handoff.history import history_of
from mmwd.handoff.state import stages_of, state_of
from mmwd.handoff.writers import WRITERS
from mmwd.memory.browse.views import Viewer
from mmwd.memory.browse.work.conversation import Conversation
from mmwd.memory.memory import Memory
from mmwd.memory.repair.losses import Loss, losses
from mmwd.memory.store.model import Session
from mmwd.texts import tr


class Held(NamedTuple):
    """A session, and the memory that holds it."""

    memory: Memory
    session: Session
    author: str = ""  # The colleague whose it is.


class Request(NamedTuple):
    client: str  # Empty for the session's own.
    folder: str  # Empty for the checkout that suits it.
    branch: int | None
    here: str
    device: str
    roots: Sequence[Root]


class Ready(NamedTuple):
    restored: Restored
    root: Root
    written_on: str  # The id of the device that wrote the session last; empty for a colleague's.


def losses_of(memory: Memory, session: Session) -> list[Loss]:
    return [each for each in losses(memory.store) if (each.client, each.session) == session.key]


def _target(held: Held, wanted: str) -> tuple[str, bool]:
    """The client, and whether it gets a copy."""
    own = CLIENTS.get(held.session.client)
    name = client_named(wanted) if wanted.strip() else held.session.client
    if own and name == own.name and own.is_restorable and not held.author:
        return name, False
    if name not in WRITERS:
        raise UsageError(
            tr(
                "mmwd cannot write that session for {client}. Go on in another client, with --in and one of: "
                "{clients}.",
                client=CLIENTS[name].title if name in CLIENTS else name,
                clients=", ".join(WRITERS),
            )
        )
    return name, True


def make_ready(memory: Memory, held: Held, request: Request) -> Ready:
    """`memory` is this machine's own."""
    session, viewer, projects = held.session, Viewer(held.memory), held.memory.store.projects()
    client, is_copy = _target(held, request.client)
    root = next(each for each in request.roots if each.client == client)
    usual = request.here if held.author else checkout_for(projects, session, request.here, request.device)
    here = locate(request.folder or usual, request.device)
    if is_copy:
        conversation = Conversation.of(viewer, session, request.branch or 1)
        history = history_of(conversation, here.path, held.author)
        restored = write_copy(memory.store, conversation, history, root, here, is_own=not held.author)
        state = history.state
    else:
        restored = Restorer(memory, root, here.path).restore(session, request.branch)
        state = state_of(stages_of(conversation := Conversation.of(viewer, session, request.branch or 1)))
    written_on = conversation.parts[-1].leaf.device
    if session.folders and not (request.folder or is_of_project(projects, session, here)):
        restored.remarks.append(
            tr(
                "No checkout of {project} is known here, so it goes on in {folder}. --cwd names another.",
                project=projects.label_of(session),
                folder=here.path,
            )
        )
    restored.remarks += differences(state, here.path, "" if written_on == request.device else restored.device)
    said = max(part.overview.last_said for part in conversation.parts)
    restored.remarks += [
        tr("It has since gone on in {client}, as session {session}.", client=each.client, session=each.session)
        for each in continuations(viewer, session)[-1:]
        if each.started > said
    ]
    restored.losses = losses_of(held.memory, session)
    return Ready(restored, root, "" if held.author else written_on)
