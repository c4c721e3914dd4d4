"""An index is the same however many processes read for it."""

import psutil

from mmwd.daemon.storage import open_store
from mmwd.memory.index.extraction import EXTRACT_BYTES
from mmwd.memory.index.index import Index
from mmwd.memory.index.indexer import Indexer, find_backlog
from mmwd.paths import StateFolder
from tests.rig.transcripts import Claude, Codex, noise


def built(store, folder, threads):
    """The catalog's rows, the number of documents, and how many processes were reading."""
    index, before = Index(folder), len(psutil.Process().children())
    indexer = Indexer(store, index, threads=threads)
    indexer.add(find_backlog(store, index))
    readers = len(psutil.Process().children()) - before
    indexer.close()
    assert (len(psutil.Process().children()), indexer.read_bytes) == (before, store.archive.counters().size)
    tables = set(index.catalog.db.tables()) - {"progress"}
    return (
        {name: set(index.catalog.db.rows(f"SELECT * FROM {name}")) for name in tables},
        index.searcher.num_docs,
        readers,
    )


def test_processes_build_the_index_that_one_does(machine, tmp_path):
    long, output = Claude(machine), noise(EXTRACT_BYTES // 10)
    for number in range(12):
        long.user(f"step {number}").tool("make", output).assistant("done")
        Codex(machine).user(f"question {number}").assistant(output)
    machine.sync()
    machine.ctl("stop")
    store = open_store(StateFolder(machine.state))
    rows, documents, readers = built(store, tmp_path / "alone", 0)
    assert (documents, readers) == (72, 0)
    assert built(store, tmp_path / "spread", 2) == (rows, documents, 2)
