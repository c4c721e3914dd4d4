"""What `install` and `uninstall` would change, as steps that can be shown before they are taken."""

import contextlib
import os
import shlex
import shutil
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import msgspec
from msgspec.structs import replace

from mmwd.capture.retention import retention_warnings
from mmwd.errors import MmwdError
from mmwd.files import private_folder
from mmwd.install import hooks, programs
from mmwd.install.document import Document
from mmwd.install.hosts import SCOPE, Entry, Host, all_hosts
from mmwd.install.service import user_service
from mmwd.paths import StateFolder
from mmwd.settings import load_config, load_json, save_json
from mmwd.texts import tr

_RECORD = "install.json"


class Registration(msgspec.Struct):
    """What the config itself cannot tell `uninstall`."""

    client: str
    folder: str
    had_table: bool
    displaced: Entry | None = None  # Another server that had mmwd's name.


class Record(msgspec.Struct):
    configs: dict[str, Registration] = {}
    created: list[str] = []  # Files and folders.
    were_empty: list[str] = []


@dataclass
class Step:
    description: str
    take: Callable[[], object]
    is_vital: bool = False  # The steps after it depend on it.


@dataclass
class Plan:
    steps: list[Step] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    def carry_out(self) -> None:
        """One broken config does not keep the other clients waiting."""
        for step in self.steps:
            try:
                step.take()
            except (MmwdError, OSError) as error:
                self.failures.append(str(error))
                if step.is_vital:
                    return


class Planner:
    def __init__(self) -> None:
        self.plan, self._state = Plan(), StateFolder()
        self._record = load_json(self._state.root / _RECORD, Record) or Record()

    def _edit(
        self,
        description: str,
        read: Callable[[], Document],
        change: Callable[[Document], None],
        lock: Callable[[], AbstractContextManager[None]] = contextlib.nullcontext,
    ) -> bool:
        """Whether the file is as wanted already."""

        def take() -> None:
            with lock():
                document = read()  # Afresh: an open client may have written to it while a person was reading.
                change(document)
                self._save(document)

        try:
            trial = read()
            change(trial)
        except MmwdError as error:
            self.plan.failures.append(str(error))
            return False
        if trial.is_changed:
            self.plan.steps.append(Step(description, take))
        return not trial.is_changed

    def _save(self, document: Document) -> None:
        path, created = document.path, self._record.created
        if document.is_blank and str(path) in created and not path.is_symlink():
            path.unlink()
            return
        if document.is_blank and str(path) in self._record.were_empty:
            path.write_bytes(b"")
            return
        if document.existed and not path.stat().st_size:
            self._record.were_empty.append(str(path))
        created += [str(each) for each in (path, *path.parents) if not each.exists() and str(each) not in created]
        save_json(self._state.root / _RECORD, self._record)
        document.save()

    def _register(self, host: Host, agent: Path, is_reset: bool, reads_all: bool | None, document: Document) -> None:
        old = host.entry_in(document) or {}
        fresh = Registration(host.name, str(host.folder), document.get(host.table) is not None)
        registration = self._record.configs.setdefault(str(host.config), fresh)
        if any(old.values()) and not host.runs_shim(old):
            registration.displaced, old = old, {}
            self.plan.remarks.append(
                tr("{title} has another server named mmwd, which `uninstall` puts back.", title=host.title)
            )
        kept = {} if is_reset else old
        if reads_all is not None and not host.has_project:
            others = {name: value for name, value in (kept.get(host.variables_key) or {}).items() if name != SCOPE}
            kept = kept | {host.variables_key: others | ({SCOPE: "all"} if reads_all else {})}
        document.put(host.keys, host.new_entry(agent, kept))

    def _unregister(self, host: Host, document: Document) -> None:
        if not host.runs_shim(host.entry_in(document) or {}):
            return
        registration = self._record.configs.get(str(host.config))
        if registration and registration.displaced:
            document.put(host.keys, registration.displaced)
            return
        document.remove(*host.keys)
        if registration and not registration.had_table and not document.get(host.table):
            document.remove(host.table)

    def _set_scope(self, scope: str) -> None:
        private_folder(self._state.root)
        document = Document(self._state.config)
        document.put((next((key for key in document.get() if key.lower() == "scope"), "scope"),), scope)
        document.save()

    def _plan_hooks(self, host: Host, folder: Path | None) -> None:
        """With no folder of programs, they are removed."""
        if not host.hook_file:
            return
        path = host.folder / host.hook_file
        description = (
            tr("{title}: set mmwd's hooks in {path}.", title=host.title, path=path)
            if folder
            else tr("{title}: remove mmwd's hooks from {path}.", title=host.title, path=path)
        )
        change = partial(hooks.set_hooks_in, host=host, programs=folder)
        if not self._edit(description, partial(hooks.hook_document, host), change) and folder:
            self.plan.remarks += hooks.trust_remarks(host)

    def _plan_service(self, folder: Path, stop_daemon: Callable[[], None]) -> None:
        service = user_service()
        if service is None:
            self.plan.remarks.append(
                tr("With MMW_AGENT_HOME set there is no service: clients start the daemon on demand.")
            )
        elif not service.is_usable():
            self.plan.remarks.append(
                tr("No service manager runs for this user, so clients start the daemon on demand.")
            )
        elif service.is_current(folder) and service.is_running():
            self.plan.remarks.append(tr("The {name} service is running already.", name=service.name))
        else:

            def take() -> None:
                stop_daemon()
                service.install(folder)

            self.plan.steps.append(
                Step(
                    tr("Install and start the {name} service {paths}.", name=service.name, paths=service.paths[0]), take
                )
            )

    def install(
        self,
        hosts: list[Host],
        *,
        scope: str | None,
        hook: bool | None,
        desktop_reads_all: bool | None,
        with_service: bool,
        is_reset: bool,
        stop_daemon: Callable[[], None],
    ) -> Plan:
        """A choice that is None stays as it is, but a client that is new to mmwd gets the hooks."""
        steps, folder = self.plan.steps, programs.programs_folder()
        if programs.is_in_uv_cache():
            command = programs.lasting_copy_command()
            description = tr("Copy mmwd out of uv's cache, with `{command}`.", command=shlex.join(command))
            steps.append(Step(description, partial(programs.run, *command), is_vital=True))
        if scope not in (load_config(self._state.config).scope, None):
            steps.append(
                Step(
                    tr("Set the scope to {scope} in {config}.", scope=scope, config=self._state.config),
                    partial(self._set_scope, scope),
                )
            )
        if with_service:
            self._plan_service(folder, stop_daemon)
        agent = folder / "mmw-agent"
        for host in hosts:
            description = tr(
                "{title}: register {agent} as mmwd in {config}.", title=host.title, agent=agent, config=host.config
            )
            if self._edit(
                description, host.read, partial(self._register, host, agent, is_reset, desktop_reads_all), host.locked
            ):
                self.plan.remarks.append(tr("{title} is set up already.", title=host.title))
            is_confined = (scope or load_config(self._state.config).scope) != "all" and desktop_reads_all is None
            if is_confined and not host.has_project and (is_reset or not host.reads_all()):
                self.plan.remarks.append(
                    tr(
                        "{title} has no project, so it reads only notes. `--desktop-scope all` lets it read every "
                        "session.",
                        title=host.title,
                    )
                )
            self._plan_hooks(host, folder if (hooks.wants_hooks(host) if hook is None else hook) else None)
        if not hosts:
            self.plan.remarks.append(
                tr("No client was found. Run this again once you have one, or name it with --client.")
            )
        return self.plan

    def _forget_install(self) -> None:
        for path in sorted(self._record.created, reverse=True):
            with contextlib.suppress(OSError):  # A file, or a folder that is in use by now.
                Path(path).rmdir()
        if not self.plan.failures:
            (self._state.root / _RECORD).unlink(missing_ok=True)

    def _own_files(self) -> set[Path]:
        """By name, since MMW_AGENT_HOME may be a folder that holds other things too."""
        state = self._state
        named = {*vars(state).values(), state.root / _RECORD} - {state.root}
        drafts = {draft for path in named for draft in state.root.glob(f".{path.name}.*.tmp")}  # Left by a crash.
        drafts |= {*state.root.glob("archive-*"), *state.root.glob("archive.db-*")}
        return drafts | {Path(f"{path}{suffix}") for path in named for suffix in ("", "-wal", "-shm", "-journal", ".1")}

    def _purge(self) -> None:
        for path in self._own_files():
            if path.is_dir():
                shutil.rmtree(path.resolve())
            path.unlink(missing_ok=True)
        if not any(self._state.root.iterdir()):
            self._state.root.rmdir()

    def uninstall(self, *, is_purge: bool, stop_daemon: Callable[[], None] | None) -> Plan:
        steps, known = self.plan.steps, {host.name: host for host in all_hosts()}
        recorded = [
            replace(known[each.client], config=Path(path), folder=Path(each.folder))
            for path, each in self._record.configs.items()
        ]
        for host in {host.config: host for host in (*known.values(), *recorded)}.values():
            self._edit(
                tr("{title}: remove mmwd from {config}.", title=host.title, config=host.config),
                host.read,
                partial(self._unregister, host),
                host.locked,
            )
            self._plan_hooks(host, None)
        if (service := user_service()) and service.is_installed():
            steps.append(
                Step(
                    tr("Stop and remove the {name} service {paths}.", name=service.name, paths=service.paths[0]),
                    service.uninstall,
                )
            )
        if stop_daemon:
            steps.append(Step(tr("Stop the daemon."), stop_daemon, is_vital=True))
        root = self._state.root
        if (root / _RECORD).exists():
            steps.append(Step(tr("Remove {root}.", root=root / _RECORD), self._forget_install))
        if root.exists() and is_purge:
            steps.append(
                Step(tr("Erase the archive, notes, key and settings in {root}, for good.", root=root), self._purge)
            )
            if others := sorted(path.name for path in set(root.iterdir()) - self._own_files()):
                self.plan.remarks.append(
                    tr(
                        "These stay in {root}, as mmwd does not know them: {others}.",
                        root=root,
                        others=", ".join(others),
                    )
                )
        elif root.exists():
            self.plan.remarks.append(
                tr("Your memory stays in {root}; `mmwctl uninstall --purge` erases it.", root=root)
            )
        if steps:
            self._warn_of_retention(is_purge)
        return self.plan

    def _warn_of_retention(self, is_purge: bool) -> None:
        advice = (
            tr("The archive may hold the only copy of older ones; `mmwctl export` saves one.")
            if is_purge
            else tr("New ones will no longer be kept by mmwd.")
        )
        with contextlib.suppress(MmwdError):  # A broken config must not keep anyone from leaving.
            warnings = retention_warnings(os.environ, load_config(self._state.config))
            self.plan.remarks += [f"{warning} {advice}" for warning in warnings]
