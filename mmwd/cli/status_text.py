"""Status, for a person."""

import os
from collections.abc import Iterator

import click

from mmwd.cli.output import Json, local_time, styled
from mmwd.texts import number, plural, size, tr, translatable

_ADVICE = {
    "idle": translatable("no cycle has run yet"),
    "syncing": translatable("a transfer is under way"),
    "consent_required": translatable("no session is uploaded until you run `mmwctl consent`"),
    "quota_exceeded": translatable("the plan is full; forget some sessions, or ask for more room"),
}
_HOLDS = {
    "consent": translatable("without consent"),
    "excluded": translatable("in excluded projects"),
    "other_account": translatable("from another account"),
    "history": translatable("older than the plan keeps"),
    "quota": translatable("over the quota"),
    "erasing": translatable("waiting for an erasure"),
    "parked": translatable("refused"),
}
_HEALTH = {"ok": translatable("ok"), "catching_up": translatable("catching up"), "failing": translatable("failing")}
_UNREAD = {
    "damaged_records": translatable("damaged record|damaged records"),
    "unknown_records": translatable("unknown record|unknown records"),
    "oversized_records": translatable("oversized record|oversized records"),
    "unfinished_lines": translatable("unfinished line|unfinished lines"),
    "unreadable_files": translatable("unreadable file|unreadable files"),
}
Row = tuple[str, str]


def _local(status: Json) -> Iterator[Row]:
    yield (
        tr("Daemon"),
        tr(
            "{health} (version {version}, pid {pid}, on {device})",
            health=tr(_HEALTH[status["health"]]),
            version=status["version"],
            pid=status["pid"],
            device=status["device"],
        ),
    )
    yield tr("Watching"), ", ".join(filter(os.path.isdir, status["watching"])) or tr("no client has a folder here yet")
    kept = f"{plural('session|sessions', status['sessions'])}, {size(status['archived_bytes'])}"
    yield (
        tr("Kept"),
        tr("{kept}; last capture {last_capture}", kept=kept, last_capture=local_time(status["last_capture"])),
    )
    if progress := status["progress"]:
        yield (
            tr("Backlog"),
            tr(
                "{task}: {done} of {total}",
                task=tr(progress["task"]),
                done=size(progress["done"]),
                total=size(progress["total"]),
            ),
        )
    if status["erasure_pending"]:
        yield tr("Erasing"), tr("pending; `mmwctl sync` returns when it is done")
    for each in status["erased_by_others"]:
        sessions, notes = plural("session|sessions", each["sessions"]), plural("note|notes", each["notes"])
        yield (
            tr("Erased"),
            tr(
                "{sessions} and {notes}, by {device}, {when}",
                sessions=sessions,
                notes=notes,
                device=each["device"],
                when=local_time(each["at"]),
            ),
        )
    kinds = ", ".join(f"{number(count)} {kind}" for kind, count in status["masked"].items())
    yield (tr("Masked"), tr("{kinds}; `mmwctl secrets` says where", kinds=kinds) if kinds else tr("no secrets found"))
    for folder in status["still_left_out"]:
        yield (
            tr("Left out"),
            tr("{folder}, though its .mmwignore is gone; `mmwctl exclude --undo` lets it in", folder=folder),
        )
    unread = status["unread"]
    if faults := [plural(forms, unread[name]) for name, forms in _UNREAD.items() if unread[name]]:
        yield tr("Not read"), ", ".join(faults)
    for path, reason in unread["files"].items():
        yield "", f"{path}: {reason}"


def _sync(status: Json) -> Iterator[Row]:
    hub, cycle = status["hub"], status["last_cycle"]
    if not hub:
        yield tr("Hub"), cycle["error"] or tr("none; everything stays on this computer")
        return
    account = tr(", account {account}", account=hub["account"]) if hub["account"] else ""
    yield tr("Hub"), hub["endpoint"] + account + tr(", read-only") * (not hub["may_write"])
    advice = cycle["error"] or tr(_ADVICE.get(cycle["state"], ""))
    yield tr("Sync"), cycle["state"] + (f": {advice}" if advice else "")
    for remark in dict.fromkeys([*cycle["folders"], hub["error"], tr(hub["notice"])]):
        if remark and remark != cycle["error"]:
            yield "", remark
    if cycle["next_try"]:
        last, following = (local_time(cycle[when], seconds=True) for when in ("last_success", "next_try"))
        yield "", tr("last success {last}; next try {following}", last=last, following=following)
    if confirmed := status.get("confirmed"):
        backlog = status["backlog"]
        yield (
            tr("Confirmed"),
            tr(
                "the hub has {files}, {bytes}",
                files=plural("file|files", confirmed["files"]),
                bytes=size(confirmed["bytes"]),
            ),
        )
        waiting = tr(
            "{upload_bytes} and {notes} to upload",
            upload_bytes=size(backlog["upload_bytes"]),
            notes=plural("note|notes", backlog["upload_notes"]),
        )
        yield (
            tr("Waiting"),
            tr(
                "{waiting}, {download_bytes} to download",
                waiting=waiting,
                download_bytes=size(backlog["download_bytes"]),
            ),
        )
    if cycle["max_bytes"] is not None:
        yield (
            tr("Plan"),
            tr(
                "{used_bytes} of {max_bytes} used",
                used_bytes=size(cycle["used_bytes"]),
                max_bytes=size(cycle["max_bytes"]),
            ),
        )
    if held := status.get("held_back"):
        yield (
            tr("Held back"),
            ", ".join(f"{plural('file|files', count)} {tr(_HOLDS[why])}" for why, count in held.items()),
        )
    if cycle["conflicts"] or cycle["truncated"]:
        yield (
            tr("Branches"),
            tr(
                "{files} in another form on the hub, {truncated} truncated; all is kept",
                files=plural("file|files", cycle["conflicts"]),
                truncated=cycle["truncated"],
            ),
        )
    for session, reason in status.get("parked", {}).items():
        yield tr("Parked"), f"{session}: {reason}"
    for source in status.get("not_covered_by_consent", ()):
        yield (
            tr("No consent"),
            tr("{client} in {folder}; run `mmwctl consent`", client=source["client"], folder=source["folder"]),
        )


def print_status(status: Json) -> None:
    local = _local(status) if status["running"] else [(tr("Daemon"), tr("not running; `mmwctl sync` starts it"))]
    problems = [(tr("Problem"), problem) for problem in status["problems"]]
    for label, text in (*local, *problems, *_sync(status)):
        click.echo(styled(f"{label:<11}", bold=True) + styled(text))
