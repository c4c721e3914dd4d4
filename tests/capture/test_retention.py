"""Warnings of history that a client will delete."""

from tests.rig.transcripts import Claude, Codex, Gemini

DAY_S = 86_400


def test_status_warns_only_of_sessions_that_have_long_gone_uncaptured(machine):
    Codex(machine).user("never deleted")
    assert machine.status(code=3)["problems"] == []
    session = Claude(machine).user("first")
    assert "cleanupPeriodDays" in machine.ctl("status", code=3).stdout
    assert machine.sync()["problems"] == []
    machine.ctl("stop")
    machine.set_clock(20 * DAY_S)
    assert machine.status(code=3)["problems"] == []
    session.user("second")
    assert len(machine.status(code=3)["problems"]) == 1
    machine.set_clock(DAY_S)
    assert machine.status(code=3)["problems"] == []


def test_uninstall_warns_of_the_clients_that_delete(machine):
    Gemini(machine).user("hello")
    machine.sync()
    shown = machine.ctl("uninstall", "--dry-run").stdout
    assert ("general.sessionRetention" in shown, "cleanupPeriodDays" in shown) == (True, False)
    assert "only copy" in machine.ctl("uninstall", "--dry-run", "--purge").stdout
