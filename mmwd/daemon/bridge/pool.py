"""One bridge for each credential, shared by all the shims that name it."""

import contextlib
import hashlib
from typing import TYPE_CHECKING

import anyio
import msgspec
from anyio import to_thread
from anyio.abc import TaskGroup

from mmwd.backoff import backoff_s, jittered
from mmwd.daemon.wakeups import Bell
from mmwd.endpoint import Endpoint, HubError, UnreachableError
from mmwd.errors import MmwdError
from mmwd.logs import describe, log
from mmwd.mcp.protocol import INVALID_PARAMS, Json, RpcError
from mmwd.paths import StateFolder
from mmwd.settings import load_config, load_json, save_json
from mmwd.sync.linking import check_endpoint

if TYPE_CHECKING:
    from mmwd.mcp.bridge.session import Session

_REFRESH_S = 60
_LONGEST_RETRY_S = 30
_SHORTEST_PAUSE_S = 0.25
_UNUSED_S = 300


class Known(msgspec.Struct, frozen=True):
    """What a server last said. It is kept on disk, for a start with the server down."""

    tools: dict[str, Json] | None = None
    instructions: str = ""
    account: str = ""  # If it is a hub, and was asked.


class Bridge:
    def __init__(self, state: StateFolder, endpoint: Endpoint) -> None:
        self._state, self.endpoint = state, endpoint
        credential = msgspec.json.encode([endpoint.url, endpoint.key, endpoint.headers])
        self._file = state.cache / "bridge" / f"{hashlib.sha256(credential).hexdigest()[:32]}.json"
        self.known = Known()
        with contextlib.suppress(MmwdError):
            self.known = load_json(self._file, Known) or Known()
        self.users = 0
        self.is_offline = True
        self.changed = anyio.Event()
        self._session: Session | None = None
        self._making, self._bell, self._tried = anyio.Lock(), Bell(), anyio.Event()
        self._started = self._used = anyio.current_time()
        self._fault = ""
        self._was_asked_account = self._is_identified = False

    async def first_try(self, seconds: float) -> None:
        """Wait for it, but only until so long after it began."""
        if not self._tried.is_set():
            with anyio.CancelScope(deadline=self._started + seconds):
                await self._tried.wait()

    def join(self) -> None:
        self.users += 1
        if self._fault:
            self._bell.ring()

    def leave(self) -> None:
        self.users, self._used = self.users - 1, anyio.current_time()

    def identify_soon(self) -> None:
        if not (self._was_asked_account or self._fault):
            self._bell.ring()

    async def _connected(self) -> "Session":
        def make() -> "Session":  # Loading httpx and the certificates would hold up local answers.
            from mmwd.mcp.bridge.session import Session

            return Session(self.endpoint, load_config(self._state.config), self._bell.ring)

        if self._session is None:
            async with self._making:
                self._session = self._session or await to_thread.run_sync(make)
        return self._session

    async def call(self, name: str, arguments: Json, seconds: float) -> Json:
        session = await self._connected()
        from mmwd.mcp.bridge.upstream import call_tool

        if name not in (self.known.tools or ()):
            await self._refresh()
        if (tool := (self.known.tools or {}).get(name)) is None:
            raise RpcError(INVALID_PARAMS, f"Unknown tool: {name[:128]}")
        try:
            result = await call_tool(session, tool, arguments, seconds)
        except HubError:
            self._bell.ring()
            raise
        if self._fault:
            self._bell.ring()
        return result

    async def _account(self) -> str:
        if self._is_identified or not self._state.link.exists():
            return self.known.account
        checked, account = await check_endpoint(self._state, self.endpoint)
        self._was_asked_account, self._is_identified = True, bool(account) or checked.state == "unsupported"
        if self._is_identified or checked.is_rejected:
            return account.standing.account if account else ""
        return self.known.account

    async def _refresh(self) -> None:
        session = await self._connected()
        from mmwd.mcp.bridge.upstream import list_tools

        account = await self._account()
        await self._learn(msgspec.structs.replace(self.known, account=account))
        tools = await list_tools(session)
        await self._learn(Known(tools, (await session.open()).instructions, account))

    async def _learn(self, known: Known) -> None:
        if known != self.known:
            self.known, changed, self.changed = known, self.changed, anyio.Event()
            with contextlib.suppress(OSError):  # A full disk costs only the list at the next start.
                await to_thread.run_sync(save_json, self._file, known)
            changed.set()

    async def _try_refresh(self) -> None:
        fault, is_offline = "", False
        try:
            await self._refresh()
        except Exception as error:
            # The kind alone is logged: a server's own words might repeat the key.
            fault = type(error).__name__ if isinstance(error, HubError) else describe(error)
            is_offline = isinstance(error, UnreachableError)
        is_news, self._fault, self.is_offline = fault != self._fault, fault, is_offline
        self._tried.set()
        if is_news:
            await to_thread.run_sync(lambda: log("bridge_state", fault=fault))

    async def _listen(self, session: "Session") -> None:
        failures = 1
        while True:
            started = anyio.current_time()
            if not self._fault:
                try:
                    await session.listen()
                except Exception:
                    self._bell.ring()  # The refresh meets the same trouble, and reports it.
            has_lasted = anyio.current_time() - started > backoff_s(failures, _UNUSED_S)
            if has_lasted:
                self._bell.ring()  # A change may be missed between two streams.
            failures = 1 if has_lasted or self._fault else failures + 1
            await anyio.sleep(backoff_s(failures, _UNUSED_S))

    async def run(self) -> None:
        """Keep the list fresh until no shim has needed it for a while."""
        failures, is_listening = 0, False
        async with anyio.create_task_group() as tasks:
            while self.users or anyio.current_time() < self._used + _UNUSED_S:
                await self._try_refresh()
                if self._session and not self._fault and not is_listening:
                    tasks.start_soon(self._listen, self._session)
                    is_listening = True
                failures = failures + 1 if self._fault else 0
                await anyio.sleep(_SHORTEST_PAUSE_S)
                await self._bell.sleep(jittered(backoff_s(failures, _LONGEST_RETRY_S)) if failures else _REFRESH_S)
            tasks.cancel_scope.cancel()

    async def close(self) -> None:
        if self._session:
            await self._session.close()


class BridgePool:
    def __init__(self, state: StateFolder, tasks: TaskGroup) -> None:
        self._state, self._tasks = state, tasks
        self._open: dict[Endpoint, Bridge] = {}

    def join(self, endpoint: Endpoint) -> Bridge:
        if endpoint not in self._open:
            self._open[endpoint] = Bridge(self._state, endpoint)
            self._tasks.start_soon(self._run, self._open[endpoint])
        self._open[endpoint].join()
        return self._open[endpoint]

    async def _run(self, bridge: Bridge) -> None:
        try:
            await bridge.run()
            while bridge.users:  # One came while it was winding up.
                await bridge.run()
        finally:
            del self._open[bridge.endpoint]
            await bridge.close()
