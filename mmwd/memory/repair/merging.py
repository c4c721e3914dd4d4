"""Add one memory to another, as when a backup is read. What either has forgotten stays forgotten."""

from collections import Counter
from collections.abc import Callable
from itertools import groupby

import msgspec

from mmwd.memory.erasure import rules
from mmwd.memory.store.entries import ERASURE_KINDS, ForgetPast, Note, Rule, session_subject
from mmwd.memory.store.frames import Block
from mmwd.memory.store.ledger import Verdict
from mmwd.memory.store.model import Position, Session, Writer
from mmwd.memory.store.store import Store

_FRAMES_AT_ONCE = 16


def _obey_rules(source: Store, target: Store) -> None:
    """The target has judged them only by what it held itself."""
    for rule in target.ledger.of_kind(Rule):
        if not source.ledger.has(rule.id):
            sessions, notes = rules.covered(source, rule, rule.issued)
            sessions = [each for each in sessions if not target.archive.session(*each.session.key)]
            rules.carry_out(source, rule, rules.Covered(sessions, [n for n in notes if not target.ledger.has(n.id)]))


def merge_erasures(source: Store, target: Store) -> None:
    spared = {each.entry.id for each in source.ledger.with_verdict(Verdict.SPARED)}
    with target.archive.transaction():
        for secret in source.fingerprints():
            target.learn(secret)
        for entry, _, _, origin, _ in source.ledger.between(0, 1 << 60, ERASURE_KINDS):
            if not target.ledger.has(entry.id):
                target.add_all([entry], origin)
                if isinstance(entry, ForgetPast):
                    target.ledger.set_verdict(entry.id, Verdict.SPARED if entry.id in spared else Verdict.AGAIN)
                elif isinstance(entry, Rule):  # What it took there has tombstones.
                    target.ledger.set_verdict(entry.id, Verdict.DONE)


def _merge_session(source: Store, target: Store, session: Session, on_bytes: Callable[[int], None]) -> None:
    ends = {0: Position()}
    for branch in sorted(source.archive.branches_of(session), key=lambda each: each.id):
        at = Position(ends[branch.parent].branch, branch.fork)
        writer = Writer(branch.device, branch.source, branch.updated, branch.written)
        frames = enumerate(source.archive.frames(branch.id, branch.fork, branch.length))
        for _, batch in groupby(frames, lambda each: each[0] // _FRAMES_AT_ONCE):
            blocks = [Block(data, frame.packed) for _, (frame, data) in batch]
            masks = source.masks.between(branch.id, at.offset, at.offset + sum(len(each.data) for each in blocks))
            at = target.add_bytes(session, branch.stream, at, blocks, writer, masks)
            on_bytes(sum(len(block.data) for block in blocks))
        target.masks.count(at, msgspec.json.decode(branch.masked))
        ends[branch.id] = at
    for order in target.ledger.about(session_subject(*session.key)):
        target.ledger.judge_again(order.id)


def merge(
    source: Store, target: Store, admits: Callable[[Session], bool], on_bytes: Callable[[int], None]
) -> Counter[str]:
    """It changes the source, which should be a copy. Gives how many sessions and notes were taken and left."""
    sum(source.remask())
    _obey_rules(source, target)
    merge_erasures(source, target)
    counts = Counter[str]()
    with target.archive.transaction():
        for device, name in (source.archive.device_names() | target.archive.device_names()).items():
            target.archive.name_device(device, name)
        for entry, _, _, origin, _ in source.ledger.between(0, 1 << 60):
            target.add_all([entry], origin)
            counts["notes"] += isinstance(entry, Note) and target.ledger.has(entry.id)
    for session in source.archive.sessions():
        if target.is_forgotten(*session.key):
            counts["forgotten"] += 1
        elif not admits(session):
            counts["excluded"] += 1
        else:
            _merge_session(source, target, session, on_bytes)
            counts["sessions"] += not session.is_memory_folder
    return counts
