"""Bulk work in a process of its own, at low priority: capture many files, and index a large backlog.

Masking, compression, SQLite and tantivy all release the GIL, so threads fill the cores with no copying
between processes. The job comes pickled on stdin, and reports go pickled to stdout.
"""

import gc
import os
import pickle
import sys
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from queue import SimpleQueue

from mmwd.capture.batch import capture_all
from mmwd.capture.exclusion import Exclusions
from mmwd.capture.tail import Tailer
from mmwd.daemon.job import BULK_BYTES, Job, Report
from mmwd.daemon.storage import open_store
from mmwd.logs import describe
from mmwd.memory.index import Index, is_damage
from mmwd.memory.indexer import Indexer, find_backlog
from mmwd.paths import StateFolder

_REPORT_S = 0.2
_MAX_THREADS = 4  # Beyond this the GIL is the limit, and each thread would only cost memory.


class Worker:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._finished: SimpleQueue[tuple[str, str]] = SimpleQueue()
        self._indexer: Indexer | None = None

    def report(self, error: BaseException | None = None) -> None:
        finished = [self._finished.get() for _ in range(self._finished.qsize())]
        indexed = self._indexer.read_bytes if self._indexer else 0
        report = Report(finished, indexed, describe(error), is_damage(error)) if error else Report(finished, indexed)
        body = pickle.dumps(report)
        sys.stdout.buffer.write(len(body).to_bytes(4) + body)
        sys.stdout.buffer.flush()

    def work(self) -> None:
        job, state = self._job, StateFolder(self._job.state)
        threads = min(_MAX_THREADS, os.cpu_count() or 1)
        store = open_store(state, durable=False)  # After a power cut, the sources are read again.
        tailer = Tailer(store, job.device, Exclusions(state.exclusions))
        index = Index(state.index, job.generation)
        self._indexer = Indexer(store, index, threads=threads)
        capturing = ThreadPoolExecutor(1).submit(
            capture_all,
            tailer,
            job.files,
            lambda file, reason: self._finished.put((file.path, reason)),
            threads=threads,
            check_whole=job.check_whole,
        )
        while True:
            is_captured = not wait([capturing], _REPORT_S).not_done
            backlog = find_backlog(store, index)
            self._indexer.add(backlog)
            if is_captured and backlog.size < BULK_BYTES:  # A pull may be adding more meanwhile.
                break
        self._indexer.close()
        capturing.result()


def _leave_with_daemon() -> None:
    os.read(0, 1)
    os._exit(1)


def main() -> None:
    os.nice(10)
    gc.set_threshold(100_000)
    worker = Worker(pickle.load(sys.stdin.buffer))
    threading.Thread(target=_leave_with_daemon, daemon=True).start()
    working = ThreadPoolExecutor(1).submit(worker.work)
    while wait([working], _REPORT_S).not_done:
        worker.report()
    worker.report(working.exception())
    os._exit(0)


if __name__ == "__main__":
    main()
