"""The daemon's parts, wired together."""

import os
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import anyio
from anyio import to_thread

from mmwd.capture.exclusion import Exclusions
from mmwd.capture.projects import locate
from mmwd.capture.roots import Root, find_roots, named_roots
from mmwd.daemon.ingest.scheduler import Scheduler
from mmwd.daemon.semantic.manager import Semantic
from mmwd.daemon.supervisor import Supervisor
from mmwd.daemon.syncing import Syncing
from mmwd.daemon.team.client import TeamClient
from mmwd.errors import DamagedError, MmwdError
from mmwd.mcp.tools import Context
from mmwd.memory.memory import Memory
from mmwd.memory.store.model import Folder
from mmwd.memory.store.notes import Provenance
from mmwd.memory.store.projects.scope import Within
from mmwd.memory.store.store import Store
from mmwd.memory.team.team import Team
from mmwd.paths import StateFolder
from mmwd.settings import Config, load_config
from mmwd.sync.link import Identity, identity
from mmwd.sync.wire import NOTICE
from mmwd.texts import tr

_TOOL_THREADS = 3  # More would wait for the GIL, and each keeps megabytes of buffers.


class Settings(NamedTuple):
    config: Config
    device: Identity
    roots: list[Root]


def read_settings(state: StateFolder, store: Store) -> Settings:
    config, device = load_config(state.config), identity(state)
    store.archive.name_device(device.id, device.name)
    return Settings(config, device, find_roots(os.environ, config))


class Daemon:
    def __init__(self, state: StateFolder, memory: Memory, settings: Settings) -> None:
        self.state, self.config, self.device = state, settings.config, settings.device
        self.memory, self.store = memory, memory.store
        self.supervisor = Supervisor()
        self.semantic = Semantic(state, self.memory)
        self.memory.nearest = self.semantic.nearest
        self.stopping = anyio.Event()
        self.tool_threads = anyio.CapacityLimiter(_TOOL_THREADS)
        self.import_thread = anyio.CapacityLimiter(1)  # Two imports of one folder would share its cursors.
        self.syncing = Syncing(
            state, self.memory, self.roots, lambda: self.ingest.wake(), lambda: self.ingest.capture_all()
        )
        self.colleagues = TeamClient(state, self.store, self.syncing, self.tool_threads)
        polls = self.config.watcher == "portable"
        self.ingest: Scheduler = Scheduler(state, memory, lambda: self.device.id, self._notice_change, polls)
        self.ingest.add_roots(settings.roots)

    def _notice_change(self) -> None:
        self.syncing.notice_change()
        self.semantic.notice_change()

    def roots(self) -> list[Root]:
        return list(dict.fromkeys(tree.root for tree in self.ingest.trees))

    async def welcome(self, caller: Mapping[str, str]) -> None:
        """A client that runs with another profile shows where that profile's sessions are."""
        self.ingest.add_roots(await to_thread.run_sync(named_roots, caller))

    async def reload(self) -> None:
        self.syncing.reload()  # First, since a transfer must not outlast a revocation.
        self.config, self.device, roots = await to_thread.run_sync(read_settings, self.state, self.store)
        self.ingest.add_roots(roots)
        self.ingest.rescan()
        self.semantic.reload()

    async def mend_after(self, error: BaseException) -> bool:
        """Whether damage was behind a failure and is being dealt with, so that trying again makes sense."""
        index, db = self.memory.index, self.store.db
        if isinstance(error, DamagedError) or not isinstance(error, MmwdError | OSError) or db.is_suspect():
            await self.ingest.examine()
        return self.memory.index is not index or self.ingest.has_met_damage.is_set()

    def announce_write(self) -> None:
        self.ingest.wake()
        self.syncing.notice_change()

    def require_writable(self) -> None:
        if self.syncing.error.startswith(NOTICE):
            raise MmwdError(self.syncing.error)

    def folder_of(self, caller: Mapping[str, str]) -> Folder | None:
        """It reads the project's folder, which may take long."""
        if not (path := caller.get("PWD")):
            return None
        folder = locate(path, self.device.id)
        Exclusions(self.state.exclusions, self.store).look_for_files([folder])
        return folder

    def context(self, caller: Mapping[str, str], folder: Folder | None) -> Context:
        """What a model that runs in that folder may see."""
        scope = caller.get("MMW_SCOPE", "").strip().lower() or load_config(self.state.config).scope
        if scope not in ("project", "all"):
            raise MmwdError(tr("MMW_SCOPE is {scope!r}. Set it to project or all.", scope=scope[:40]))
        here = frozenset(self.store.projects().of(folder.checkout).checkouts if folder else ())
        exclusions = cache(lambda: Exclusions(self.state.exclusions, self.store, looks_on_disk=False))
        within = Within(here, lambda note: exclusions().is_private(note))
        team = self.colleagues.team(lambda: folder, may_roam=scope == "all")
        return Context(self.memory, None if scope == "all" else within, here, self.provenance(folder), team=team)

    def team(self, caller: Mapping[str, str]) -> Team:
        """For a person, who may name any project. Call it in a worker thread."""
        return self.colleagues.team(lambda: self.folder_of(caller), may_roam=True)

    def with_team(self, caller: Mapping[str, str], answer: Callable[[Team], dict[str, Any]]) -> dict[str, Any]:
        """A command's answer gains a word on whatever of the colleagues' work it lacks."""
        team = self.team(caller)
        return answer(team) | ({"missing": " ".join(team.remarks)} if team.remarks else {})

    def provenance(self, folder: Folder | None) -> Provenance:
        """A note that is saved from the home folder, or from the root, is of no project."""
        if (
            folder
            and not folder.checkout.is_repository
            and folder.checkout.root in ("/", os.path.realpath(Path.home()))
        ):
            exclusions = Exclusions(self.state.exclusions, self.store, looks_on_disk=False)
            folder = folder if exclusions.judge("", [folder]) else None
        return Provenance(self.device.id, folder=folder)

    async def run_tasks(self) -> None:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self.supervisor.keep, "capture", self.ingest.run)
            tasks.start_soon(self.supervisor.keep, "watcher", self.ingest.watch)
            tasks.start_soon(self.supervisor.keep, "sync", self.syncing.run)
            tasks.start_soon(self.supervisor.keep, "team", self.colleagues.run)
            tasks.start_soon(self.supervisor.keep, "semantic", self.semantic.run)
