"""Commands that make and read backups."""

import shutil
from contextlib import closing
from itertools import chain
from pathlib import Path

import msgspec
from anyio import from_thread, to_thread

from mmwd.capture.exclusion import Exclusions, Treatment, Verdict, load_verdicts, take_over
from mmwd.capture.roots import shown_path
from mmwd.daemon.commands.base import Commands, Json
from mmwd.daemon.ingest.scheduler import Progress
from mmwd.daemon.storage import MEMORY, SCHEMAS
from mmwd.errors import MmwdError, UsageError
from mmwd.files import new_private_file, private_folder
from mmwd.heap import return_free_memory
from mmwd.memory.repair.losses import losses
from mmwd.memory.repair.merging import merge
from mmwd.memory.repair.rebuilding import make_sound
from mmwd.memory.repair.scrub import check_frames
from mmwd.memory.store.device.left_out import LeftOuts
from mmwd.memory.store.model import Session
from mmwd.memory.store.sql.backup_file import write_backup
from mmwd.memory.store.sql.salvage import Salvaged
from mmwd.memory.store.sql.sqlite import Sqlite
from mmwd.memory.store.store import Store
from mmwd.texts import tr, translatable


class Backups(Commands):
    async def backup(self, path: str) -> Json:
        await self._settle()
        return await to_thread.run_sync(self._back_up, Path(path))

    def _back_up(self, target: Path) -> Json:
        db, verdicts = self._store.db, load_verdicts(self._daemon.state.exclusions)
        assert isinstance(db, Sqlite)
        sum(chain(db.check(), check_frames(self._memory.archive)))  # A backup must not hide damage.
        try:
            with new_private_file(target) as partial:
                write_backup(db, partial, [msgspec.json.encode(verdicts)])
        except OSError as error:
            raise MmwdError(tr("Cannot write {path}: {error}.", path=target, error=error.strerror)) from error
        return {"file": str(target), "bytes": target.stat().st_size, "lost": losses(self._store)}

    async def import_backup(self, path: str) -> Json:
        report = await to_thread.run_sync(self._merge_backup, Path(path), limiter=self._daemon.import_thread)
        await self._daemon.reload()
        await self._settle(thorough=True)
        self._daemon.announce_write()
        return report

    def _merge_backup(self, path: Path) -> Json:
        state = self._daemon.state
        if path.resolve().parent == state.root.resolve() and path.resolve().name in ("archive.db", "archive-spare.db"):
            raise UsageError(tr("That is the archive in use. To mend it, run `mmwctl verify --repair`."))
        scratch = private_folder(state.cache / "import")
        try:
            found = make_sound(path, scratch / "backup.db", SCHEMAS)
            with closing(Sqlite(scratch / "backup.db", SCHEMAS, durable=False)) as db:
                return self._merge(Store(db, MEMORY), found, path)
        finally:
            shutil.rmtree(scratch)
            return_free_memory()

    def _merge(self, backup: Store, found: Salvaged, path: Path) -> Json:
        state, progress = self._daemon.state, Progress(translatable("importing"), 0, backup.archive.counters().size)
        if not (found.manifest or backup.archive.counters().seq):
            raise MmwdError(tr("Nothing can be read from {path}. Give a file from `mmwctl backup`.", path=path))
        before = Exclusions(state.exclusions, self._store, looks_on_disk=False)
        for listed in found.manifest[1:2]:
            take_over(state.exclusions, msgspec.json.decode(listed, type=dict[str, Verdict]))
        own = LeftOuts(self._store.db)
        for subject, left_out in (LeftOuts(backup.db).all() | own.all()).items():
            own.put(subject, left_out)

        def admits(session: Session) -> bool:
            """The backup's own verdicts keep a session from the hub, but what it had kept comes back."""
            return before.of_session(session) != Treatment.EXCLUDED

        def report(size: int) -> None:
            progress.done += size
            from_thread.run(self._show, progress)

        counts = merge(backup, self._store, admits, report)
        damaged = {(each.session, each.file) for each in losses(backup)}
        lost = [each for each in losses(self._store) if (each.session, each.file) in damaged]
        unnamed = tr("Part of it is gone, and what that held is not known.")
        return {
            **{name: counts[name] for name in ("sessions", "notes", "excluded", "forgotten")},
            "needs_consent": self._needs_consent(backup.archive.captured_sources()),
            "unreadable": {} if found.is_complete else {shown_path(str(path)): unnamed},
            "lost": lost,
        }
