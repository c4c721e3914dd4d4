"""Bulk work in a process of its own, at low priority: `capture` many files, or `index` a large backlog.

Masking, compression, SQLite and tantivy release the GIL, so threads fill the cores with no copying. The
two jobs get a process each because the indexer's parsing does hold it. The job comes pickled on stdin,
followed by one byte once capture has ended; reports go pickled to stdout.
"""

import gc
import os
import pickle
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from queue import SimpleQueue

from mmwd.daemon.ingest.job import BULK_BYTES, Job, Report
from mmwd.daemon.storage import open_for_worker
from mmwd.errors import DiskFullError
from mmwd.logs import describe
from mmwd.memory.index.index import Index, is_damage
from mmwd.memory.index.indexer import Indexer, find_backlog
from mmwd.paths import StateFolder

# Capture goes ahead, so that the index has long rounds, and with them few segments.
_NICENESS = {"capture": 10, "index": 15}
_REPORT_S = 0.2
_LONGEST_GATHER_S = 2
_THREADS = max(1, min(3, (os.cpu_count() or 1) // 2))  # For each job; more would only wait for the parser.


class Worker:
    def __init__(self, job: Job) -> None:
        self._job, self._state = job, StateFolder(job.state)
        self._store = open_for_worker(self._state)
        self._finished: SimpleQueue[tuple[str, str]] = SimpleQueue()
        self._masked_bytes = 0
        self._indexer: Indexer | None = None
        self._is_captured = threading.Event()

    def capture(self) -> None:
        from mmwd.capture.exclusion import Exclusions
        from mmwd.capture.read.batch import capture_all
        from mmwd.capture.read.tail import Tailer

        capture_all(
            Tailer(self._store, self._job.device, Exclusions(self._state.exclusions, self._store)),
            self._job.files,
            lambda file, reason: self._finished.put((file.path, reason)),
            threads=_THREADS,
            check_whole=self._job.check_whole,
        )

    def index(self) -> None:
        for size in self._store.remask():
            self._masked_bytes += size
        self._store.sweep()
        index = Index(self._state.index)
        self._indexer = Indexer(self._store, index, threads=os.cpu_count() or 1)
        gather_s, begun = _REPORT_S, time.monotonic()
        while True:
            # Each round ends in a commit, and so in a segment. One that took long has gathered work for the next.
            is_captured = self._is_captured.wait(begun + gather_s - time.monotonic())
            gather_s, begun = min(2 * gather_s, _LONGEST_GATHER_S), time.monotonic()
            backlog = find_backlog(self._store, index)
            is_last = is_captured and backlog.size < BULK_BYTES  # A pull may be adding more meanwhile.
            self._indexer.add(backlog)
            if is_last:
                break
        if (progress := index.catalog.progress()).purged < progress.dropped:
            self._indexer.purge()
        else:
            self._indexer.close()
        for database in (index.catalog.db, self._store.db):
            database.drop_log()

    def listen(self) -> None:
        while sys.stdin.buffer.read(1):
            self._is_captured.set()
        os._exit(1)  # The daemon is gone.

    def report(self) -> Report:
        finished = [self._finished.get() for _ in range(self._finished.qsize())]
        return Report(finished, self._masked_bytes + (self._indexer.read_bytes if self._indexer else 0))


def _send(report: Report) -> None:
    body = pickle.dumps(report)
    sys.stdout.buffer.write(len(body).to_bytes(4) + body)
    sys.stdout.buffer.flush()


def main() -> None:
    os.nice(_NICENESS[sys.argv[1]])
    gc.set_threshold(100_000)
    try:
        worker = Worker(pickle.load(sys.stdin.buffer))
        threading.Thread(target=worker.listen, daemon=True).start()
        working = ThreadPoolExecutor(1).submit(worker.index if sys.argv[1] == "index" else worker.capture)
        while wait([working], _REPORT_S).not_done:
            _send(worker.report())
        _send(worker.report())
        working.result()
    except BaseException as error:  # A panic in tantivy is no Exception.
        _send(
            Report(
                [], 0, describe(error), sys.argv[1] == "index" and is_damage(error), isinstance(error, DiskFullError)
            )
        )
    os._exit(0)


if __name__ == "__main__":
    main()
