"""Capture's decisions, driven with plain values."""

from mmwd.capture.roots import Root, SourceFile, SourceTree
from mmwd.capture.watch.watcher import EVERYTHING
from mmwd.daemon.ingest import plan
from mmwd.daemon.ingest.plan import Due, Plan, Wishes, share_out

NOW_MS = 10**12


def at_rest():
    return plan.begin(Plan(0, 0), 0, polls=False)[0]


def due(name, megabytes, *, age_ms=0, stamp=1, session=""):
    tree = SourceTree(Root("claude", "/r"), "/r/projects")
    return Due(SourceFile(tree, name, 0, NOW_MS - age_ms, stamp, session), int(megabytes * 2**20))


def names(shares):
    return [sorted(file.path for file in each) for each in shares]


def test_at_rest_only_upkeep_and_a_rare_scan_are_due():
    assert plan.rest_s(at_rest(), 0, polls=False) == plan.UPKEEP_S
    assert plan.begin(at_rest(), plan.UPKEEP_S, polls=False)[1] == Wishes(upkeep=True)
    assert EVERYTHING in plan.begin(at_rest(), plan.RESCAN_S, polls=False)[1].paths
    assert plan.rest_s(at_rest(), 0, polls=True) == plan.POLLED_RESCAN_S
    assert EVERYTHING in plan.begin(at_rest(), plan.POLLED_RESCAN_S, polls=True)[1].paths


def test_a_stream_of_lines_does_not_put_the_commit_off():
    state = at_rest()
    for now in range(plan.INDEX_DELAY_S):
        state, wishes = plan.begin(plan.wish(state, ["a"]), now, polls=False)
        assert not wishes.index
        state = plan.succeed(state, wishes, now, is_indexed=False, has_worker=False)
    assert plan.begin(state, plan.INDEX_DELAY_S, polls=False)[1].index


def test_after_a_failure_lines_are_still_read_and_the_rest_waits_its_turn():
    state = plan.fail(plan.fail(at_rest(), Wishes(), 0, "broken"), Wishes(), 0, "broken")
    state, wishes = plan.begin(plan.wish(state, ["a"], index=True), 1, polls=False)
    assert wishes == Wishes(frozenset("a"), only_capture=True)
    state = plan.succeed(state, wishes, 1, is_indexed=False, has_worker=False)
    assert (state.error, plan.rest_s(state, 1, polls=False)) == ("broken", 1)
    for retried, now in ((state, 2), (plan.insist(state, thorough=False), 1)):
        state, wishes = plan.begin(retried, now, polls=False)
        assert (wishes.paths, wishes.index) == ({EVERYTHING}, True)
        assert plan.succeed(state, wishes, now, is_indexed=True, has_worker=False).error == ""


def test_a_little_is_read_here_and_much_by_a_worker():
    assert names(share_out([due("a", 1), due("b", 1)], None, NOW_MS)) == [["a", "b"], []]
    assert names(share_out([due("a", 1), due("b", 5)], None, NOW_MS)) == [[], ["a", "b"]]


def test_beside_a_worker_only_what_is_being_written_is_read_here():
    files = [due("live", 5), due("old", 5, age_ms=plan.LIVE_MS), due("copied", 500)]
    assert names(share_out(files, {}, NOW_MS)) == [["live"], ["copied", "old"]]


def test_a_workers_file_is_left_to_it_unless_it_has_grown_since():
    busy = {each.file.path: each.file for each in (due("same", 1), due("grown", 1), due("rows", 1, session="s"))}
    files = [due("same", 1), due("grown", 1, stamp=2), due("rows", 1, stamp=2, session="s")]
    assert names(share_out(files, busy, NOW_MS)) == [["grown"], []]
