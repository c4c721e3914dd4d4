"""The command that reads sessions from elsewhere, once."""

from collections import Counter

from anyio import from_thread, to_thread

from mmwd.capture.exclusion import Exclusions
from mmwd.capture.importing import find_files
from mmwd.capture.read.batch import capture_all
from mmwd.capture.read.tail import Tailer
from mmwd.capture.roots import SourceFile, is_concerned, shown_path
from mmwd.daemon.commands.base import Commands, Json
from mmwd.daemon.ingest.scheduler import Progress
from mmwd.heap import return_free_memory
from mmwd.memory.store.device.cursors import Cursors
from mmwd.texts import translatable


class Importing(Commands):
    async def import_sessions(self, path: str, client: str) -> Json:
        faults: dict[str, str] = {}
        files = await to_thread.run_sync(self._capture, path, client, faults, limiter=self._daemon.import_thread)
        await self._settle(thorough=True)
        self._daemon.announce_write()
        counts = await to_thread.run_sync(self._count, files)
        needs_consent = await to_thread.run_sync(self._needs_consent, {file.tree.root for file in files})
        unreadable = {shown_path(name): reason for name, reason in faults.items()}
        return {**counts, "needs_consent": needs_consent, "unreadable": unreadable}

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
        states = Counter({(each.stream.client, each.stream.session): each.state for each in counted}.values())
        return {
            "sessions": states["read"] + states["appended"],
            "excluded": states["excluded"],
            "forgotten": states["forgotten"],
        }
