"""Pages about the memory as a whole: activity and sync."""

from collections import defaultdict
from datetime import date, timedelta
from operator import attrgetter
from typing import NamedTuple

from starlette.responses import Response

from mmwd.memory.browse import statistics
from mmwd.memory.browse.filters import Filters
from mmwd.memory.browse.work import usage
from mmwd.web.labels import MEASURES
from mmwd.web.site import Visit
from mmwd.web.visitor import DeviceFacts, Visitor

_PERIODS = (30, 90, 365)
_TOP_ROWS = 20
_CHOICES = ("project", "client", "model", "device")


def activity_page(visit: Visit[Visitor]) -> Response:
    """The period ends on the last day with any work, so that an old memory does not open on an empty chart."""
    visitor, length = visit.visitor, min(visit.number("days", _PERIODS[1]), _PERIODS[-1])
    measure = visit.asked("measure") if visit.asked("measure") in MEASURES else "tokens"
    tomorrow = date.today() + timedelta(1)
    cells = [
        cell for cell in usage.cells(visitor.memory, Filters(), visitor.scope, visitor.zone) if cell.day <= tomorrow
    ]
    for name in filter(visit.asked, _CHOICES):
        cells = [cell for cell in cells if getattr(cell, name) == visit.asked(name)]
    last = max((cell.day for cell in cells), default=date.today())
    days = [last - timedelta(back) for back in reversed(range(length))]
    cells = [cell for cell in cells if cell.day >= days[0]]
    total = usage.total(cells)
    measure = measure if total.tokens or visit.asked("measure") else "sessions"
    by_day = _bars(cells, "day", measure)
    return visit.render(
        "activity.html",
        periods=_PERIODS,
        measure=measure,
        total=total,
        chosen={name: visit.asked(name) for name in _CHOICES if visit.asked(name)},
        days=[(day, by_day.get(str(day))) for day in days],
        peak=max((bar.size for bar in by_day.values()), default=0),
        by_client=usage.rows_by(cells, "client"),
        tables={
            name: sorted(_bars(cells, name, measure).values(), key=lambda bar: -bar.size)[:_TOP_ROWS]
            for name in ("project", "model", "device")
        },
    )


class _Bar(NamedTuple):
    row: usage.Row
    size: int
    by_client: dict[str, int]


def _bars(cells: list[usage.Cell], dimension: usage.Dimension, measure: str) -> dict[str, _Bar]:
    shares: dict[str, dict[str, int]] = defaultdict(dict)
    for (key, client), row in usage.summed(cells, attrgetter(dimension, "client")).items():
        shares[str(key)][client] = getattr(row, measure)
    return {row.key: _Bar(row, getattr(row, measure), shares[row.key]) for row in usage.rows_by(cells, dimension)}


def sync_page(visit: Visit[Visitor]) -> Response:
    memory, facts = visit.visitor.memory, visit.visitor.sync_facts()
    names, shares = memory.archive.device_names(), statistics.device_shares(memory, visit.visitor.scope)
    known = {device: facts.devices.get(device, DeviceFacts()) for device in (*facts.devices, *shares)}
    devices = [
        (each.name or names.get(device, device), each, shares.get(device, statistics.Share()))
        for device, each in known.items()
    ]
    return visit.render("sync.html", facts=facts, devices=devices)
