"""A hub for the load benchmarks: one process on SQLite, or replicas on PostgreSQL."""

import contextlib
import os
from unittest import mock

import psutil

from mmwd.hub.db.storage import Storage
from tests.rig.hub import Hub
from tests.rig.postgres import Postgres


class Cluster:
    def __init__(self, stack, scratch, replicas, **variables):
        """With no replicas, it is on SQLite."""
        self.server = stack.enter_context(Postgres()) if replicas else None
        self.url = self.server.new_database() if replicas else ""
        self.hubs = [stack.enter_context(Hub(scratch / f"hub{n}", self.url)) for n in range(replicas or 1)]
        for hub in self.hubs:
            hub.machine.env |= variables
            hub.start()
        self.ports = [hub.port for hub in self.hubs]
        self.name = f"{replicas} replicas on PostgreSQL" if replicas else "SQLite"

    def add_keys(self, count):
        """Each for an account of its own. The command would take a process for each."""
        with mock.patch.dict(os.environ, MMW_HUB_DATABASE_URL=self.url):
            storage = Storage(self.hubs[0].data)
        with contextlib.closing(storage.db), storage.db.transaction():
            return [storage.accounts.add_key(f"person{number}")[1] for number in range(count)]

    def hub_processes(self):
        return [psutil.Process(hub.process.pid) for hub in self.hubs]

    def database_processes(self):
        if not self.server:
            return []
        first = psutil.Process(self.server.pid)
        return [first, *first.children()]


def _total(processes, measure):
    total = 0
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            total += measure(process)
    return total


def cpu_seconds(processes):
    return _total(processes, lambda process: sum(process.cpu_times()[:4]))


def megabytes(processes):
    """Pages that several share count once."""
    return _total(processes, lambda process: process.memory_full_info().pss) / 1e6
