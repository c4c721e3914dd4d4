"""Pages about the memory as a whole: activity and sync."""

from collections import Counter, defaultdict
from datetime import date, timedelta

from starlette.responses import Response

from mmwd.memory.browse import statistics
from mmwd.web.site import Visit
from mmwd.web.visitor import DeviceFacts, Visitor

_PERIODS = (30, 90, 365)
_TOP_PROJECTS = 20


def activity_page(visit: Visit[Visitor]) -> Response:
    """The period ends on the last day with a message, so that an old memory does not open on an empty chart."""
    visitor, length = visit.visitor, min(visit.number("days", _PERIODS[1]), _PERIODS[-1])
    cells = {
        cell: count
        for cell, count in statistics.activity(visitor.memory, visitor.scope, visitor.zone).items()
        if visit.asked("project") in ("", cell.project) and visit.asked("client") in ("", cell.client)
    }
    last = max((cell.day for cell in cells), default=date.today())
    days: dict[date, Counter[str]] = {last - timedelta(back): Counter() for back in reversed(range(length))}
    projects: dict[str, Counter[str]] = defaultdict(Counter)
    for cell, count in cells.items():
        if cell.day in days:
            days[cell.day][cell.client] += count
            projects[cell.project][cell.client] += count
    return visit.render(
        "activity.html",
        periods=_PERIODS,
        days=list(days.items()),
        peak=max(counts.total() for counts in days.values()),
        projects=sorted(projects.items(), key=lambda each: -each[1].total())[:_TOP_PROJECTS],
        totals=sum(days.values(), Counter[str]()),
    )


def sync_page(visit: Visit[Visitor]) -> Response:
    memory, facts = visit.visitor.memory, visit.visitor.sync_facts()
    names, shares = memory.archive.device_names(), statistics.device_shares(memory, visit.visitor.scope)
    known = {device: facts.devices.get(device, DeviceFacts()) for device in (*facts.devices, *shares)}
    devices = [
        (each.name or names.get(device, device), each, shares.get(device, statistics.Share()))
        for device, each in known.items()
    ]
    return visit.render("sync.html", facts=facts, devices=devices)
