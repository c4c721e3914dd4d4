"""Pages about the memory as a whole: activity and sync."""

from collections import defaultdict
from datetime import date, timedelta
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from starlette.responses import Response

from mmwd.memory.browse import statistics
from mmwd.memory.browse.filters import Filters
from mmwd.memory.browse.work import usage
from mmwd.web.labels import MEASURES
from mmwd.web.pages.finding import device_labels
from mmwd.web.site import Visit
from mmwd.web.visitor import DeviceFacts, Visitor

_PERIODS = (30, 90, 365)
_ALL_TIME = 36_500
_TOP_ROWS = 20
_CHOICES = ("project", "client", "model", "device")


class _Column(NamedTuple):
    first: date
    last: date
    bar: "_Bar | None"


def _unit(days: int) -> str:
    """So that a chart has some dozens of bars at most."""
    return "day" if days <= 31 else "week" if days <= 200 else "month" if days <= 1200 else "year"


def _start(day: date, unit: str) -> date:
    if unit == "week":
        return day - timedelta(day.weekday())
    return day if unit == "day" else day.replace(day=1, month=1 if unit == "year" else day.month)


def activity_page(visit: Visit[Visitor]) -> Response:
    """The period ends on the last day with any work, so that an old memory does not open on an empty chart."""
    visitor, length = visit.visitor, min(visit.number("days", _PERIODS[1]), _ALL_TIME)
    measure = visit.asked("measure") if visit.asked("measure") in MEASURES else "tokens"
    tomorrow = date.today() + timedelta(1)
    cells = [
        cell for cell in usage.cells(visitor.memory, Filters(), visitor.scope, visitor.zone) if cell.day <= tomorrow
    ]
    for name in filter(visit.asked, _CHOICES):
        cells = [cell for cell in cells if getattr(cell, name) == visit.asked(name)]
    last = max((cell.day for cell in cells), default=date.today())
    first = min((cell.day for cell in cells), default=last) if length == _ALL_TIME else last - timedelta(length - 1)
    unit = _unit(span := (last - first).days + 1)
    cells = [cell._replace(day=_start(cell.day, unit)) for cell in cells if cell.day >= first]
    total = usage.total(cells)
    measure = measure if total.tokens or visit.asked("measure") else "sessions"
    bars = _bars(cells, "day", measure)
    spans = groupby((first + timedelta(on) for on in range(span)), lambda day: _start(day, unit))
    return visit.render(
        "activity.html",
        periods=_PERIODS,
        length=length,
        all_time=_ALL_TIME,
        unit=unit,
        measure=measure,
        total=total,
        chosen={name: visit.asked(name) for name in _CHOICES if visit.asked(name)},
        columns=[_Column((days := list(run))[0], days[-1], bars.get(str(start))) for start, run in spans],
        peak=max((bar.size for bar in bars.values()), default=0),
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
    labels = device_labels({device: each.name or names.get(device, device) for device, each in known.items()})
    devices = [(id, labels[id], each, shares.get(id, statistics.Share())) for id, each in known.items()]
    return visit.render("sync.html", facts=facts, devices=devices)
