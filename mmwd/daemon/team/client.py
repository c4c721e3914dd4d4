"""Ask the hub beside the local index.

A local answer waits for it a second at most, and hardly at all once it was late.
"""

import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

import anyio
import msgspec
from anyio import from_thread
from anyio.abc import TaskGroup

from mmwd.capture.exclusion import Exclusions
from mmwd.daemon.syncing import Syncing
from mmwd.endpoint import UnreachableError
from mmwd.errors import MmwdError
from mmwd.logs import describe
from mmwd.memory.store.model import Folder
from mmwd.memory.store.projects.extent import common_names
from mmwd.memory.store.store import Store
from mmwd.memory.team.questions import AboutId, Ask, Copy, Reply
from mmwd.memory.team.team import Team
from mmwd.paths import StateFolder
from mmwd.sync.failures import OddAnswerError
from mmwd.sync.linking import team_news
from mmwd.texts import tr

T = TypeVar("T")
_PATIENCE_S, _AFTER_A_MISS_S = 1, 0.2
_FOR_AN_ID_S, _FOR_A_COPY_S = 10, 120  # There is then no local answer to give instead.
_AT_ONCE = 32


class TeamClient:
    def __init__(self, state: StateFolder, store: Store, syncing: Syncing, threads: anyio.CapacityLimiter) -> None:
        self._state, self._store, self._syncing, self._threads = state, store, syncing, threads
        self._tasks: TaskGroup | None = None
        self._started, self._was_late, self._asking = time.monotonic(), False, 0

    async def run(self) -> None:
        async with anyio.create_task_group() as self._tasks:
            await anyio.sleep_forever()

    def team(self, locate: Callable[[], Folder | None], *, may_roam: bool) -> Team:
        """For someone who works in some folder. It is made and used in a worker thread."""
        if not (shared := self._shared()):
            return Team()
        here: frozenset[str] = frozenset()
        if (folder := locate()) and not Exclusions(self._state.exclusions, self._store, looks_on_disk=False).judge(
            "", [folder]
        ):
            projects = self._store.projects(folder.checkout)
            here = common_names(projects, projects.of(folder.checkout))
        return Team(self, shared, here, may_roam=may_roam)

    def _shared(self) -> frozenset[str]:
        """A daemon that was started for this very question has yet to hear what is shared now."""
        while (news := team_news(self._state)) and self._is_starting():
            time.sleep(0.02)
        return frozenset(news.names if news else ())

    def _is_starting(self) -> bool:
        syncer = self._syncing.syncer
        has_heard = self._syncing.ended or (syncer and syncer.has_heard)
        return not has_heard and time.monotonic() < self._started + _PATIENCE_S

    def ask(self, ask: Ask, kind: type[T]) -> Callable[[], Reply[T]]:
        future: Future[Reply[T]] = Future()
        longest_s = _FOR_A_COPY_S if isinstance(ask.question, Copy) else _FOR_AN_ID_S
        beside_s = _AFTER_A_MISS_S if self._was_late else _PATIENCE_S
        deadline = time.monotonic() + (longest_s if isinstance(ask.question, AboutId) else beside_s)
        from_thread.run_sync(self._begin, ask, Reply[kind], longest_s, future)  # type: ignore[valid-type]

        def wait() -> Reply[T]:
            try:
                return future.result(max(0, deadline - time.monotonic()))
            except TimeoutError:
                self._was_late = True
                raise _late() from None

        return wait

    def _begin(self, ask: Ask, kind: Any, longest_s: float, future: Future[Any]) -> None:
        if self._tasks and self._asking < _AT_ONCE:
            self._tasks.start_soon(self._call, ask, kind, longest_s, future)
        else:
            future.set_exception(_late())

    async def _call(self, ask: Ask, kind: Any, longest_s: float, future: Future[Any]) -> None:
        """It goes on after the caller has given up, to learn whether the hub is quick again."""
        started = time.monotonic()
        self._asking += 1
        self._threads.total_tokens += 1  # The thread that waits for this keeps no other caller waiting.
        try:
            with anyio.fail_after(longest_s):
                while not (syncer := self._syncing.syncer):
                    if self._syncing.error:
                        raise MmwdError(self._syncing.error)
                    await anyio.sleep(0.02)
                body = await syncer.hub.call("ask", ask, msgspec.Raw)
            future.set_result(msgspec.msgpack.decode(body, type=kind, strict=False))  # The index has 1 for true.
            self._was_late &= time.monotonic() > started + _PATIENCE_S
            self._syncing.notice_contact()
        except TimeoutError:
            future.set_exception(_late())
        except msgspec.ValidationError:
            future.set_exception(OddAnswerError())
        except Exception as error:
            future.set_exception(error if isinstance(error, MmwdError) else MmwdError(describe(error)))
        finally:
            self._asking -= 1
            self._threads.total_tokens -= 1


def _late() -> MmwdError:
    return UnreachableError(tr("it did not answer in time."))
