"""The command that reads sessions from elsewhere, once."""

import os
from collections import Counter
from collections.abc import Iterable

from anyio import from_thread, to_thread

from mmwd.capture.exclusion import Exclusions
from mmwd.capture.importing import find_files, is_data_export
from mmwd.capture.read.admission import Admission
from mmwd.capture.read.batch import capture_all
from mmwd.capture.read.exports import ExportImport
from mmwd.capture.read.tail import Tailer
from mmwd.capture.roots import SourceFile, is_concerned, shown_path
from mmwd.clients.exports import open_export
from mmwd.daemon.commands.base import Commands, Json
from mmwd.daemon.ingest.scheduler import Progress
from mmwd.heap import return_free_memory
from mmwd.memory.store.device.cursors import Cursors
from mmwd.texts import translatable


def _tally(states: Iterable[str]) -> dict[str, int]:
    counts = Counter(states)
    return {
        "sessions": counts["read"] + counts["appended"],
        "excluded": counts["excluded"],
        "forgotten": counts["forgotten"],
    }


class Importing(Commands):
    async def import_sessions(self, path: str, client: str) -> Json:
        faults: dict[str, str] = {}
        limiter = self._daemon.import_thread
        if await to_thread.run_sync(is_data_export, path):
            export = await to_thread.run_sync(self._read_export, path, faults, limiter=limiter)
            await self._settle(thorough=True)
            counts, roots = _tally(export.states.values()), export.roots
        else:
            files = await to_thread.run_sync(self._capture, path, client, faults, limiter=limiter)
            await self._settle(thorough=True)
            counts, roots = await to_thread.run_sync(self._count, files), {file.tree.root for file in files}
        self._daemon.announce_write()
        needs_consent = await to_thread.run_sync(self._needs_consent, roots)
        unreadable = {shown_path(name): reason for name, reason in faults.items()}
        return {**counts, "needs_consent": needs_consent, "unreadable": unreadable}

    def _read_export(self, path: str, faults: dict[str, str]) -> ExportImport:
        admission = Admission(
            self._store, self._daemon.device.id, Exclusions(self._daemon.state.exclusions, self._store)
        )
        export = ExportImport(self._store, admission, os.path.realpath(path), faults)
        with open_export(path) as parts:
            progress = Progress(translatable("importing"), 0, sum(part.size for part in parts))

            def advance(size: int) -> None:
                progress.done += size
                from_thread.check_cancelled()
                from_thread.run(self._show, progress)

            for part in parts:
                export.read(part, advance)
        return_free_memory()
        return export

    def _capture(self, path: str, client: str, faults: dict[str, str]) -> list[SourceFile]:
        daemon, files = self._daemon, find_files(path, client, Cursors(self._store.db), faults)
        unwatched = [file for file in files if not is_concerned(daemon.ingest.trees, file.path)]
        progress = Progress(translatable("importing"), 0, sum(file.size for file in unwatched))

        def report(file: SourceFile, reason: str) -> None:
            if reason:
                faults[file.path] = reason
            progress.done += file.size
            from_thread.check_cancelled()
            from_thread.run(self._show, progress)

        tailer = Tailer(self._store, daemon.device.id, Exclusions(daemon.state.exclusions, self._store))
        capture_all(tailer, unwatched, report, check_whole=True)
        return_free_memory()
        return files

    def _count(self, files: list[SourceFile]) -> dict[str, int]:
        cursors = filter(None, map(Cursors(self._store.db).get, (file.path for file in files)))
        told = self._memory.index.catalog.with_messages()
        counted = [each for each in cursors if each.branch in told or each.state in ("excluded", "forgotten")]
        return _tally({(each.stream.client, each.stream.session): each.state for each in counted}.values())
