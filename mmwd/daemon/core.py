"""The daemon's parts, wired together."""

import os
from collections.abc import Mapping

import anyio

from mmwd.capture.projects import project_names
from mmwd.capture.roots import Root, find_roots, named_roots
from mmwd.capture.watcher import make_watcher
from mmwd.daemon.ingest.scheduler import Scheduler
from mmwd.daemon.semantic.manager import Semantic
from mmwd.daemon.storage import open_store
from mmwd.daemon.supervisor import Supervisor
from mmwd.daemon.syncing import Syncing
from mmwd.errors import MmwdError
from mmwd.mcp.tools import Context
from mmwd.memory.memory import Memory
from mmwd.memory.store.notes import Provenance
from mmwd.paths import StateFolder
from mmwd.settings import load_config
from mmwd.sync.link import identity
from mmwd.sync.wire import NOTICE
from mmwd.texts import tr

_TOOL_THREADS = 3  # More would wait for the GIL, and each keeps megabytes of buffers.


class Daemon:
    def __init__(self, state: StateFolder) -> None:
        self.state, self.config = state, load_config(state.config)
        self.device = identity(state)
        self.store = open_store(state)
        self.store.archive.name_device(self.device.id, self.device.name)
        self.memory = Memory(self.store, state.index)
        self.supervisor = Supervisor()
        self.semantic = Semantic(state, self.memory)
        self.memory.nearest = self.semantic.nearest
        self.stopping = anyio.Event()
        self.tool_threads = anyio.CapacityLimiter(_TOOL_THREADS)
        self.import_thread = anyio.CapacityLimiter(1)  # Two imports of one folder would share its cursors.
        self.syncing = Syncing(state, self.memory, self.roots, lambda: self.ingest.wake())
        watcher = make_watcher(self.config.watcher)
        self.ingest: Scheduler = Scheduler(state, self.memory, watcher, lambda: self.device.id, self._notice_change)
        self.ingest.add_roots(find_roots(os.environ, self.config))

    def _notice_change(self) -> None:
        self.syncing.notice_change()
        self.semantic.notice_change()

    def roots(self) -> list[Root]:
        return list(dict.fromkeys(tree.root for tree in self.ingest.scanner.trees))

    def welcome(self, caller: Mapping[str, str]) -> None:
        """A client that runs with another profile shows where that profile's sessions are."""
        self.ingest.add_roots(named_roots(caller))

    def reload(self) -> None:
        self.config, self.device = load_config(self.state.config), identity(self.state)
        self.store.archive.name_device(self.device.id, self.device.name)
        self.ingest.add_roots(find_roots(os.environ, self.config))
        self.ingest.rescan()
        self.syncing.reload()
        self.semantic.reload()

    def announce_write(self) -> None:
        self.ingest.wake()
        self.syncing.notice_change()

    def require_writable(self) -> None:
        if self.syncing.error.startswith(NOTICE):
            raise MmwdError(self.syncing.error)

    def context(self, caller: Mapping[str, str]) -> Context:
        """What a model that runs in the caller's folder may see."""
        scope = caller.get("MMW_SCOPE", "").strip().lower() or load_config(self.state.config).scope
        if scope not in ("project", "all"):
            raise MmwdError(tr("MMW_SCOPE is {scope!r}. Set it to project or all.", scope=scope[:40]))
        names = project_names(caller.get("PWD", ""))
        by = Provenance(self.device.id, project=next(iter(names), ""))
        return Context(self.memory, None if scope == "all" else frozenset(names), frozenset(names), by)

    async def run_tasks(self) -> None:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self.supervisor.keep, "capture", self.ingest.run)
            tasks.start_soon(self.supervisor.keep, "watcher", lambda: self.ingest.watcher.run(self.ingest.hear_events))
            tasks.start_soon(self.supervisor.keep, "sync", self.syncing.run)
            tasks.start_soon(self.supervisor.keep, "semantic", self.semantic.run)
