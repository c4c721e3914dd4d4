"""Sessions and tokens, by day, project, client, model and device. Whatever several transcripts hold counts once."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from datetime import date, datetime, tzinfo
from functools import cache
from typing import Literal, NamedTuple, TypeVar

import msgspec

from mmwd import clock
from mmwd.clients import client_named
from mmwd.memory.browse.filters import Filters, checkouts_asked, time_bounds
from mmwd.memory.index.work.rows import SLOT_MS
from mmwd.memory.index.work.tables import Used
from mmwd.memory.memory import Memory
from mmwd.memory.store.projects.scope import Scope

K = TypeVar("K", bound=Hashable)
Dimension = Literal["day", "project", "client", "model", "device"]


class Cell(NamedTuple):
    day: date
    project: str
    client: str
    model: str
    device: str
    session: str  # Empty for a run that is not listed as a session, such as a warm-up.
    counts: tuple[int, ...]  # Messages, and then each kind of token.


class Row(msgspec.Struct):
    key: str
    sessions: int = 0
    messages: int = 0  # Prompts and answers.
    tokens: int = 0  # The sum of the next four.
    input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0


def cells(memory: Memory, filters: Filters, scope: Scope = None, zone: tzinfo | None = None) -> list[Cell]:
    """Times count to the quarter of an hour."""
    archive, catalog, projects = memory.archive, memory.index.catalog, memory.store.projects()
    checkouts, client = checkouts_asked(projects, filters, scope), filters.client and client_named(filters.client)
    names, told, device = archive.device_names(), catalog.with_messages(), filters.device.strip().casefold()
    labels = {
        each.key: projects.label_of(each)
        for each in archive.sessions()
        if client in ("", each.client) and (checkouts is None or not checkouts.isdisjoint(each.checkouts))
    }
    branches = {
        each.id: (labels[key], each.client, name, each.session if each.id in told else "")
        for each in archive.branches()
        if (key := (each.client, each.session)) in labels
        and device in ("", each.device, (name := names.get(each.device, each.device)).casefold())
    }
    day_of = cache(lambda slot: datetime.fromtimestamp(slot * SLOT_MS // 1000, zone).date())
    since, until = time_bounds(filters)
    days: dict[tuple[int, date, str], list[Used]] = defaultdict(list)
    for used in catalog.work.used(since // SLOT_MS, (min(until, clock.LATEST) - 1) // SLOT_MS):
        days[used.branch, day_of(used.slot), used.model].append(used)
    return [
        Cell(day, about[0], about[1], model, about[2], about[3], _sum_of(each[3:] for each in slots))
        for (branch, day, model), slots in days.items()
        if (about := branches.get(branch))
    ]


def _sum_of(counts: Iterable[tuple[int, ...]]) -> tuple[int, ...]:
    return tuple(map(sum, zip((0,) * 5, *counts, strict=True)))


def summed(cells: Iterable[Cell], key: Callable[[Cell], K]) -> dict[K, Row]:
    groups: dict[K, list[Cell]] = defaultdict(list)
    for cell in cells:
        groups[key(cell)].append(cell)
    return {name: total(group, str(name)) for name, group in groups.items()}


def total(cells: list[Cell], key: str = "") -> Row:
    messages, *tokens = _sum_of(cell.counts for cell in cells)
    return Row(key, len({cell.session for cell in cells} - {""}), messages, sum(tokens), *tokens)


def rows_by(cells: list[Cell], dimension: Dimension) -> list[Row]:
    """Days in order, and anything else with the most tokens first. A prompt that no model answered has no model."""
    rows = summed(cells, lambda cell: getattr(cell, dimension)).values()
    if dimension == "day":
        return sorted(rows, key=lambda row: row.key)
    kept = (row for row in rows if row.key or row.tokens or dimension != "model")
    return sorted(kept, key=lambda row: (-row.tokens, -row.sessions, row.key))
