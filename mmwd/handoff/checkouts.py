"""Choose the checkout in which a session goes on, and say how it differs from the one that the session left."""

import os
import subprocess
from collections.abc import Iterator

from mmwd.capture.projects import locate
from mmwd.handoff.state import State
from mmwd.memory.index.work.rows import Commit
from mmwd.memory.store.model import Folder, Session
from mmwd.memory.store.projects.grouping import Projects
from mmwd.texts import tr

_GIT_S = 5
_SAME_COMMIT_S = 300  # Between the time of a commit and that of the result which reported it.
_EARLIER_S = 2 * 86_400
_NAMED = 3


def is_of_project(projects: Projects, session: Session, folder: Folder) -> bool:
    return not projects.of(folder.checkout).checkouts.keys().isdisjoint(session.checkouts)


def checkout_for(projects: Projects, session: Session, here: str, device: str) -> str:
    """Where it ran, if the caller is in that checkout; else the caller's, if it is of the project; else any that is."""
    main, caller = session.main_folder, locate(here, device)
    ran_in = [each.path for each in (main, *session.folders) if each and os.path.isdir(each.path)]
    if not main or here in ran_in:
        return here
    if is_of_project(projects, session, caller):
        top = os.path.realpath(here).removesuffix(f"/{caller.inside}") if caller.inside else here
        return inside if os.path.isdir(inside := os.path.normpath(os.path.join(top, main.inside))) else here
    known = (each.root for each in projects.of(main.checkout).checkouts.values() if each.device == device)
    others = [os.path.normpath(os.path.join(root, inside)) for root in known for inside in (main.inside, "")]
    own = {each.path for each in session.folders if each.checkout.device == device}
    paths = [*(path for path in ran_in if path in own), *others, *ran_in]
    standing = [path for path in paths if os.path.isabs(path) and os.path.isdir(path)]
    fitting = (path for path in standing if is_of_project(projects, session, locate(path, device)))
    return next(fitting, next(iter(ran_in), here))


def _git(folder: str, *arguments: str) -> str | None:
    """None if git is missing or slow, or the folder is no repository."""
    try:
        done = subprocess.run(
            ["git", "-C", folder, *arguments], stdin=subprocess.DEVNULL, capture_output=True, timeout=_GIT_S
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    return None if done.returncode else done.stdout.decode(errors="replace").strip()


def _missing(folder: str, commits: list[Commit]) -> list[Commit]:
    """One that was rebased or amended is still known by when it was made."""
    since = min(each.when for each in commits) // 1000 - _EARLIER_S
    log = _git(folder, "log", "--no-show-signature", f"--since=@{since}", "--format=%H %at %s", "HEAD", "--") or ""
    held = [line.split(" ", 2) for line in log.splitlines() if line.count(" ") >= 2]
    return [
        commit
        for commit in commits
        if not any(
            hash.startswith(commit.hash)
            or (subject == commit.subject and abs(int(made) - commit.when // 1000) < _SAME_COMMIT_S)
            for hash, made, subject in held
        )
    ]


def _some(names: list[str]) -> str:
    return ", ".join(names[:_NAMED]) + ", …" * (len(names) > _NAMED)


def differences(state: State, folder: str, device: str) -> Iterator[str]:
    """`device` is the one on which the session last ran, unless it is this one."""
    if (branch := _git(folder, "branch", "--show-current")) is not None:
        if state.git_branch not in ("", "HEAD", "detached HEAD", branch):
            yield tr(
                "The session was on the branch {theirs}, but this checkout is on {ours}.",
                theirs=state.git_branch,
                ours=branch or "HEAD",
            )
        if missing := _missing(folder, state.commits) if state.commits else []:
            yield tr(
                "Commits of that session are missing here: {commits}. Push them where they were made, and pull.",
                commits=_some([f"{each.hash} {each.subject}".strip() for each in reversed(missing)]),
            )
    if device and (files := [each for each in state.uncommitted if not os.path.isabs(each)]):
        yield tr(
            "It changed files on {device} and did not commit them, so this checkout may lack those changes: {files}.",
            device=device,
            files=_some(files),
        )
