"""Commands about the daemon itself."""

import os
import sys
import time

import click

from mmwd.cli.client import ask, is_running
from mmwd.cli.commands.machine.semantic import semantic
from mmwd.cli.output import Json, json_option, print_json, say
from mmwd.cli.status_text import print_status
from mmwd.errors import DaemonNotRunningError, MmwdError
from mmwd.texts import tr

_STOP_WAIT_S = 30


def _report(status: Json, as_json: bool) -> None:
    (print_json if as_json else print_status)(status)
    if status["hub"] and status["hub"]["is_rejected"]:
        raise MmwdError(status["hub"]["error"])


@click.command()
@json_option
def status(as_json: bool) -> None:
    """Show what is kept, what is waiting and what is wrong. Never starts the daemon.

    \b
    mmwctl status
    mmwctl status --json
    """
    try:
        report = ask("status", start=False)
    except DaemonNotRunningError:
        from mmwd.daemon.status.endpoint import status_without_daemon
        from mmwd.paths import StateFolder

        report = status_without_daemon(StateFolder(), os.environ)
    _report(report, as_json)
    if not report["running"]:
        sys.exit(DaemonNotRunningError.exit_code)


@click.command()
@json_option
def sync(as_json: bool) -> None:
    """Read everything new, sync once, and return when all of it is searchable.

    \b
    mmwctl sync && mmwctl search flaky test
    """
    report = ask("sync")
    _report(report, as_json)
    if report["last_cycle"]["state"] in ("offline", "server_busy", "quota_exceeded", "error"):
        sys.exit(1)


@click.command()
def stop() -> None:
    """Stop the daemon. A client's next call, or a command that needs it, starts it again."""
    pid = ask("stop", start=False)["pid"]
    deadline = time.monotonic() + _STOP_WAIT_S
    while is_running(pid):
        if time.monotonic() > deadline:
            raise MmwdError(tr("The daemon (pid {pid}) has not stopped. It is safe to kill.", pid=pid))
        time.sleep(0.02)
    say(tr("Stopped."))


@click.command()
@click.option("-n", "--lines", default=50, type=click.IntRange(0), show_default=True)
@click.option("-f", "--follow", is_flag=True, help="Go on printing new events.")
@json_option
def logs(lines: int, follow: bool, as_json: bool) -> None:
    """Show the daemon's log. It holds no transcript text.

    \b
    mmwctl logs -n 200
    mmwctl logs --follow
    """
    from mmwd.logs import read_log
    from mmwd.paths import StateFolder

    path = StateFolder().log
    events = read_log(path)
    shown = events[max(0, len(events) - lines) :]
    if as_json and not follow:
        print_json({"events": shown})
        return
    while True:
        for event in shown:
            details = " ".join(
                f"{k}={v}" for k, v in event.items() if k not in ("timestamp", "level", "event") and v != ""
            )
            (
                print_json(event)
                if as_json
                else say(f"{event['timestamp'][:19]}Z {event['level']:<7} {event['event']} {details}")
            )
        if not follow:
            return
        time.sleep(0.5)
        latest, events = events[-1]["timestamp"] if events else "", read_log(path)
        shown = [event for event in events if event["timestamp"] > latest]


COMMANDS = [status, sync, stop, logs, semantic]
