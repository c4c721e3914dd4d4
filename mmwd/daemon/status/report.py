"""Status, derived from what has been read, indexed and confirmed."""

import os
from collections.abc import Iterator, Mapping
from itertools import takewhile
from typing import Literal

import anyio
import msgspec
from anyio import to_thread

from mmwd import __version__, clock
from mmwd.capture.exclusion import without_their_file
from mmwd.capture.roots import shown_path
from mmwd.clients import CLIENTS
from mmwd.daemon.core import Daemon
from mmwd.daemon.ingest.scheduler import CaptureReport, Progress
from mmwd.daemon.status.endpoint import check_server
from mmwd.daemon.syncing import SyncReport
from mmwd.endpoint import UnreachableError
from mmwd.memory.browse.sessions import count_sessions, masked_in
from mmwd.memory.erasure import driver
from mmwd.memory.repair.rebuilding import incident
from mmwd.memory.store.device.agreement import Agreement
from mmwd.memory.store.device.cursors import Cursors
from mmwd.memory.store.model import Position
from mmwd.sync.cycle import Syncer
from mmwd.sync.link import Link, load_link, load_receipt, uncovered
from mmwd.sync.linking import check_endpoint, current_endpoint
from mmwd.sync.report import Check, CycleReport, unlinked_cycle
from mmwd.texts import plural, tr

_LISTED_FILES = 20
_REPORTED_MS = 7 * clock.DAY
_UNKNOWN_IN_A_ROW = 20  # More than a few sessions in which nothing was said would hold.


class Backlog(msgspec.Struct):
    read_files: int = 0
    read_bytes: int = 0
    index_bytes: int = 0
    upload_files: int = 0
    upload_bytes: int = 0
    upload_notes: int = 0  # And marks on notes, and erasures.
    download_bytes: int = 0


class Unread(msgspec.Struct):
    damaged_records: int
    unknown_records: int
    oversized_records: int
    unfinished_lines: int
    unreadable_files: int
    files: dict[str, str]


class Status(msgspec.Struct, kw_only=True):
    running: bool = True
    health: Literal["ok", "catching_up", "failing"] = "ok"
    version: str = __version__
    pid: int
    device: str
    state_folder: str
    watching: list[str]
    watcher: str
    sessions: int
    archived_bytes: int
    last_capture: str | None
    progress: Progress | None
    erasure_pending: bool
    erased_by_others: list[dict[str, object]]
    backlog: Backlog
    masked: dict[str, int]
    unread: Unread
    problems: list[str]
    still_left_out: list[str]
    hub: Check | None = None
    last_cycle: CycleReport = msgspec.field(default_factory=CycleReport)
    confirmed: dict[str, int] = {}
    held_back: dict[str, int] = {}  # Files that are not uploaded, by reason.
    parked: dict[str, str] = {}
    not_covered_by_consent: list[dict[str, str]] = []


def _iso(when: int) -> str | None:
    return clock.to_iso(when) if when else None


def _unknown_formats(daemon: Daemon, unread: Unread) -> Iterator[str]:
    """Names each client whose latest transcripts hold much, and nothing that can be read."""
    catalog, archive = daemon.memory.index.catalog, daemon.memory.archive
    if unread.unknown_records < _UNKNOWN_IN_A_ROW:
        return
    for client in CLIENTS.values():
        latest = [each.id for each in archive.latest_transcripts(daemon.device.id, client.name, 50)]
        outlines = filter(None, map(catalog.overviews(latest).get, latest))
        silent = takewhile(lambda outline: not (outline.messages or outline.copies), outlines)
        if sum(outline.unknown for outline in silent) >= _UNKNOWN_IN_A_ROW:
            yield tr(
                "The latest {title} sessions are in a form that this mmwd cannot read. They are kept, but not "
                "searched. Upgrade mmwd.",
                title=client.title,
            )


def _damage(daemon: Daemon) -> Iterator[str]:
    fix, archive = tr("Run `mmwctl verify --repair`."), daemon.memory.archive
    if event := incident(daemon.state.archive):
        yield f"{event} {fix}"
    elif damaged := {hole.branch for hole in archive.holes() if not hole.is_accepted}:
        sessions = plural("session|sessions", len({each.session for each in archive.branches_numbered(damaged)}))
        yield tr("The archive is damaged in {sessions}. Those parts are set aside. {fix}", sessions=sessions, fix=fix)


def _local(daemon: Daemon, capture: CaptureReport, failures: list[str]) -> Status:
    memory, archive = daemon.memory, daemon.memory.archive
    progress, unreadable = capture.progress, capture.unreadable
    behind = progress.total - progress.done if progress else memory.backlog().size
    unread = Unread(
        *memory.index.catalog.unread(),
        sum(cursor.is_torn for cursor in Cursors(archive.db).unusual().values()),
        len(unreadable),
        {shown_path(path): unreadable[path] for path in sorted(unreadable)[:_LISTED_FILES]},
    )
    names = archive.device_names()
    problems = [*filter(None, [capture.error]), *failures, *_damage(daemon), *_unknown_formats(daemon, unread)]
    return Status(
        health="failing" if problems else "catching_up" if progress or capture.unread_files else "ok",
        pid=os.getpid(),
        device=names.get(daemon.device.id, daemon.device.name),
        state_folder=shown_path(str(daemon.state.root)),
        watching=[shown_path(root.folder) for root in daemon.roots()],
        watcher="watchfiles",
        sessions=count_sessions(memory),
        archived_bytes=archive.counters().size,
        last_capture=_iso(archive.last_stored()),
        progress=progress,
        erasure_pending=driver.is_pending(memory),
        erased_by_others=[
            {
                "device": names.get(each.device, each.device),
                "at": _iso(each.at),
                "sessions": each.sessions,
                "notes": each.notes,
            }
            for each in memory.store.ledger.erasure_reports()
            if each.device not in ("", daemon.device.id) and each.at > clock.now() - _REPORTED_MS
        ],
        backlog=Backlog(capture.unread_files, capture.unread_bytes, behind),
        masked=dict(masked_in(archive.masked_branches()).most_common()),
        unread=unread,
        still_left_out=without_their_file(daemon.state.exclusions),
        problems=[*problems, *filter(None, [capture.watcher_trouble])],
    )


def _divergences(daemon: Daemon) -> tuple[int, int]:
    """Local transcripts that the hub holds in another form; and those now shorter than what it accepted."""
    archive, cursors = daemon.memory.archive, Cursors(daemon.store.db)
    shrunk = [cursor.stream for cursor in cursors.unusual().values() if cursor.has_shrunk]
    conflicts = truncated = 0
    for stream in {*archive.branched_streams(), *shrunk}:
        tree = archive.tree(stream)
        for path, cursor in cursors.of_session(stream.session).items():
            if cursor.stream != stream or not (
                stream.is_transcript and tree.holds(cursor.position) and os.path.exists(path)
            ):
                continue
            accepted = [branch for branch in tree.branches.values() if branch.shared > branch.fork]
            truncated += cursor.has_shrunk and any(
                branch.shared > cursor.offset and tree.leads_through(branch, cursor.position) for branch in accepted
            )
            conflicts += bool(cursor.branch) and any(
                tree.owner(Position(branch.id, common)) != tree.owner(Position(cursor.branch, common))
                for branch in accepted
                if (common := min(branch.shared, cursor.offset))
            )
    return conflicts, truncated


def _add_sync(daemon: Daemon, status: Status, syncer: Syncer) -> None:
    cycle, pusher = status.last_cycle, syncer.pusher
    holds = pusher.holds()
    cycle.uploaded_bytes, cycle.downloaded_bytes = syncer.uploaded, syncer.downloaded
    cycle.used_bytes, cycle.max_bytes = syncer.standing.used_bytes, syncer.standing.max_bytes
    cycle.skipped_by_plan_history = holds["history"]
    cycle.conflicts, cycle.truncated = _divergences(daemon)
    waiting = pusher.waiting()
    status.backlog.upload_files = len(waiting)
    status.backlog.upload_bytes = sum(branch.length - max(branch.shared, branch.fork) for branch in waiting)
    status.backlog.upload_notes = pusher.unshared_entries()
    status.backlog.download_bytes = sum(remote.length - start for remote, start in syncer.puller.plan())
    status.confirmed = dict(zip(("files", "bytes"), syncer.agreement.confirmed(), strict=True))
    status.held_back, status.parked = (
        {str(why): count for why, count in holds.items()},
        pusher.parked | syncer.puller.parked,
    )


def _whole(daemon: Daemon, capture: CaptureReport, failures: list[str], sync: SyncReport) -> Status:
    status = _local(daemon, capture, failures)
    status.last_cycle = CycleReport(sync.phase, sync.error or None)
    if link := load_link(daemon.state):
        cycle = status.last_cycle
        succeeded = sync.succeeded or Agreement(daemon.store).progress().succeeded
        cycle.at, cycle.last_success, cycle.next_try = _iso(sync.ended), _iso(succeeded), _iso(sync.next_try)
        missing = uncovered(load_receipt(daemon.state, link), daemon.syncing.sources())
        status.not_covered_by_consent = [{"client": client, "folder": folder} for client, folder in missing]
        if sync.is_transferring:
            cycle.state, cycle.error, cycle.next_try = "syncing", None, None
        if cycle.state == "consent_required":
            cycle.folders = [folder for _, folder in missing]
        if sync.syncer:
            _add_sync(daemon, status, sync.syncer)
    return status


async def _ask_linked_hub(daemon: Daemon, link: Link, patience_s: float) -> Check:
    with anyio.move_on_after(patience_s):
        return (await check_endpoint(daemon.state, link.endpoint))[0]
    error = UnreachableError(tr("no answer within {check_s} s. Check the address and the network.", check_s=patience_s))
    return Check(link.endpoint.base, "offline", error=str(error))


async def gather(daemon: Daemon, caller: Mapping[str, str], *, patience_s: float = 5) -> Status:
    """With no patience the linked hub is not asked afresh. An endpoint that is not the linked one always is."""
    endpoint, link = current_endpoint(daemon.state, caller), load_link(daemon.state)
    is_linked = bool(link and endpoint and link.is_for(endpoint))
    checked = await _ask_linked_hub(daemon, link, patience_s) if link and is_linked and patience_s else None
    if checked and checked.state == "offline":
        daemon.syncing.notice_silence(checked.error or "")
    elif checked and not checked.error:
        daemon.syncing.notice_contact()
    reports = daemon.ingest.report(), daemon.supervisor.problems(), daemon.syncing.report()
    status = await to_thread.run_sync(_whole, daemon, *reports)
    if endpoint is None:
        return status
    if link and is_linked:
        syncer, phase = daemon.syncing.syncer, daemon.syncing.state.phase
        status.hub = checked or Check(
            endpoint.base, phase, link.account_name, may_write=not syncer or syncer.standing.writes
        )
        return status
    status.hub, account = await check_server(daemon.state, endpoint)
    if not (link and account and account.standing.account == link.account):
        sources = await to_thread.run_sync(daemon.syncing.sources)
        status.last_cycle = unlinked_cycle(status.hub, [folder for _, folder in sources])
        status.not_covered_by_consent = [{"client": client, "folder": folder} for client, folder in sources]
        status.confirmed = {}
    return status
