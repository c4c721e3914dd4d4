"""Carry an erasure through to the last byte. The daemon and the hub both run it.

A tombstone or a redaction has changed the archive by the time that it is stored. What is left is found from the archive
and the index themselves, so any step may be cut off and done again:

1. mask what newer rules find and newly learnt secrets, and erase again the past of a session that was read anew;
2. index, which drops what was erased and marks the forks that may hold copies of it;
3. blank those copies, and index again;
4. rewrite the index's segments that held any of it, and empty the databases' logs.
"""

from collections.abc import Callable

from mmwd.memory.erasure import forgetting, forks, rules
from mmwd.memory.index.catalog import Reading
from mmwd.memory.index.extraction import parse_rest
from mmwd.memory.index.parsing import origin_of
from mmwd.memory.memory import Memory
from mmwd.memory.store.entries import ForgetPast, ForgetSession, kind_of
from mmwd.memory.store.ledger import Verdict
from mmwd.memory.store.model import Branch

_UNINDEXED_BYTES = 1 << 20

Step = Callable[[Memory], bool]  # False if the work is large, and the host has it done in the background.


def _index_here(memory: Memory) -> bool:
    memory.catch_up()
    return True


def sweep_here(memory: Memory) -> bool:
    sum(memory.store.remask())
    memory.store.sweep()
    return True


def _purge_here(memory: Memory) -> bool:
    memory.purge()
    return True


def _has_new_tombstones(memory: Memory) -> bool:
    latest, _ = memory.store.ledger.latest(kind_of(ForgetSession), kind_of(ForgetPast))
    return latest > memory.index.catalog.progress().seq


def is_pending(memory: Memory) -> bool:
    store, counters = memory.store, memory.archive.counters()
    return (
        counters.flushed < counters.erasures
        or not memory.is_purged()
        or bool(store.unswept() or memory.index.catalog.tainted())
        or store.ledger.has_verdict(Verdict.AGAIN)
        or store.has_old_masks()
        or _has_new_tombstones(memory)
    )


def has_left_no_bytes(memory: Memory) -> bool:
    counters, progress = memory.archive.counters(), memory.index.catalog.progress()
    is_out_of_index = progress.purged == counters.erasures or not progress.highest
    return counters.flushed == counters.erasures and is_out_of_index and not memory.store.unswept()


def finish(memory: Memory, index: Step = _index_here, purge: Step = _purge_here, sweep: Step = sweep_here) -> None:
    memory.archive.flush_erasures()  # First, since on a full disk that makes the room for the rest.
    if not sweep(memory):
        return
    rules.judge_again(memory.store)
    while (is_indexed := memory.is_indexed() or index(memory)) and _blank_tainted(memory):
        pass
    if is_indexed and not memory.is_purged():
        purge(memory)
    memory.archive.flush_erasures()


def _blank_tainted(memory: Memory) -> bool:
    """Gives whether that erased anything."""
    store, catalog, before = memory.store, memory.index.catalog, memory.archive.counters().erasures
    for branch_id in catalog.tainted():
        branch = memory.archive.branch(branch_id)
        if branch and (session := memory.archive.session(branch.client, branch.session)):
            overview = catalog.overviews([branch_id])[branch_id]
            if overview.is_agent and not branch.name and store.is_forgotten(branch.client, overview.parent):
                store.add_all(forgetting.tombstones(store, session, ""))
            else:
                store.add_all(forks.blank_copies(store, catalog, branch, session))
        catalog.clear_taint(branch_id)
    return memory.archive.counters().erasures != before


def is_cleared(memory: Memory, branch: Branch) -> bool:
    """Whether a branch is known to hold nothing that was forgotten, and so may leave."""
    if memory.store.ledger.has_verdict(Verdict.AGAIN) or memory.store.has_old_masks() or _has_new_tombstones(memory):
        return False
    forgotten = memory.store.forgotten()
    if not (forgotten.origins or forgotten.sessions):
        return True
    reading = memory.index.catalog.reading(branch.id) or Reading(branch.id)
    if reading.tainted:
        return False
    if reading.seen >= branch.length or branch.length - reading.parsed > _UNINDEXED_BYTES:
        return reading.seen >= branch.length
    # A few new lines are looked at here, so that they need not wait for the next commit.
    lines = list(parse_rest(memory.archive, branch, reading))
    origins = {origin_of(said.message) for each in lines for said in each.messages}
    origins.update(reading.overview.copied_origins)
    return origins.isdisjoint(forgotten.origins) and reading.overview.parent not in forgotten.sessions
