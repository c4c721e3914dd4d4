"""Status, for a person."""

from collections.abc import Iterator

import click

from mmwd.cli.output import Json, counted, local_time, size, styled

_ADVICE = {
    "idle": "no cycle has run yet",
    "consent_required": "nothing is uploaded from these until you run `mmwctl consent`",
    "quota_exceeded": "the plan is full; forget some sessions, or ask for more room",
}
_HOLDS = {
    "consent": "without consent",
    "excluded": "in excluded projects",
    "other_account": "from another account",
    "history": "older than the plan keeps",
    "quota": "over the quota",
    "erasing": "waiting for an erasure",
    "parked": "refused",
}
Row = tuple[str, str]


def _local(status: Json) -> Iterator[Row]:
    yield (
        "Daemon",
        f"{status['health'].replace('_', ' ')} (version {status['version']}, pid {status['pid']}, "
        f"on {status['device']})",
    )
    yield "Watching", ", ".join(status["watching"])
    kept = f"{counted(status['sessions'], 'session')}, {size(status['archived_bytes'])}"
    yield "Kept", f"{kept}; last capture {local_time(status['last_capture'])}"
    if progress := status["progress"]:
        yield "Backlog", f"{progress['task']}: {size(progress['done'])} of {size(progress['total'])}"
    if status["erasure_pending"]:
        yield "Erasing", "pending; `mmwctl sync` returns when it is done"
    yield ("Masked", ", ".join(f"{count:,} {kind}" for kind, count in status["masked"].items()) or "no secrets found")
    unread = status["unread"]
    if faults := [counted(n, name[:-1].replace("_", " ")) for name, n in unread.items() if name != "files" and n]:
        yield "Not read", ", ".join(faults)
    for path, reason in unread["files"].items():
        yield "", f"{path}: {reason}"
    for problem in status["problems"]:
        yield "Problem", problem


def _sync(status: Json) -> Iterator[Row]:
    hub, cycle = status["hub"], status["last_cycle"]
    if not hub:
        yield "Hub", cycle["error"] or "none; everything stays on this computer"
        return
    yield "Hub", hub["endpoint"] + (f", account {hub['account']}" if hub["account"] else "")
    advice = cycle["error"] or _ADVICE.get(cycle["state"])
    yield "Sync", cycle["state"] + (f": {advice}" if advice else "")
    for remark in dict.fromkeys([*cycle["folders"], hub["error"], hub["notice"]]):
        if remark and remark != cycle["error"]:
            yield "", remark
    if cycle["next_try"]:
        last, following = (local_time(cycle[when], seconds=True) for when in ("last_success", "next_try"))
        yield "", f"last success {last}; next try {following}"
    if confirmed := status.get("confirmed"):
        backlog = status["backlog"]
        yield "Confirmed", f"the hub has {counted(confirmed['files'], 'file')}, {size(confirmed['bytes'])}"
        waiting = f"{size(backlog['upload_bytes'])} and {counted(backlog['upload_notes'], 'note')} to upload"
        yield "Waiting", f"{waiting}, {size(backlog['download_bytes'])} to download"
    if cycle["max_bytes"] is not None:
        yield "Plan", f"{size(cycle['used_bytes'])} of {size(cycle['max_bytes'])} used"
    if held := status.get("held_back"):
        yield "Held back", ", ".join(f"{counted(count, 'file')} {_HOLDS[why]}" for why, count in held.items())
    if cycle["conflicts"] or cycle["truncated"]:
        yield (
            "Branches",
            f"{counted(cycle['conflicts'], 'file')} in another form on the hub, {cycle['truncated']} truncated; "
            "all is kept",
        )
    for session, reason in status.get("parked", {}).items():
        yield "Parked", f"{session}: {reason}"
    for source in status.get("not_covered_by_consent", ()):
        yield "No consent", f"{source['client']} in {source['folder']}; run `mmwctl consent`"


def print_status(status: Json) -> None:
    local = _local(status) if status["running"] else [("Daemon", "not running; `mmwctl sync` starts it")]
    for label, text in (*local, *_sync(status)):
        click.echo(styled(f"{label:<11}", bold=True) + styled(text))
