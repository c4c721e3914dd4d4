"""Forget what a rule covers of sessions that were left out, and so were never read."""

import os
from collections import defaultdict

from mmwd.memory.store.device.cursors import Cursors
from mmwd.memory.store.device.left_out import LeftOuts
from mmwd.memory.store.entries import ForgetPast, Rule, session_subject
from mmwd.memory.store.ledger import Verdict
from mmwd.memory.store.model import content_id, pulled_from
from mmwd.memory.store.store import Store

_FILE_TIME_LAG_MS = 20  # A file's time is taken from a coarser clock than its lines'.


def forget_unread(store: Store, rule: Rule) -> None:
    """Their past stays out even if the project is let in again. The hub never knew of them, and is not told."""
    written: dict[tuple[str, str], int] = defaultdict(int)
    for path, cursor in Cursors(store.db).in_state("excluded").items() if rule.area or rule.before else ():
        key = cursor.stream.client, cursor.stream.session
        # A session in a database has no time of its own here.
        written[key] = max(written[key], os.stat(path).st_mtime_ns // 10**6 if os.path.isfile(path) else rule.issued)
    for key, through in written.items():
        folders = LeftOuts(store.db).get(session_subject(*key)).folders
        if (not rule.area or store.coverage().covers(rule.area, folders)) and (
            not rule.before or through < rule.before
        ):
            order = ForgetPast(content_id(rule.id, key), *key, through=through + _FILE_TIME_LAG_MS)
            with store.archive.transaction():
                store.add_all([order], pulled_from("none"))
                store.ledger.set_verdict(order.id, Verdict.DONE)
