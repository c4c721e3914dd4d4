"""Listen, and run the application until told to stop."""

import gc
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import uvicorn
from prometheus_client import Gauge, start_http_server

from mmwd import masking
from mmwd.errors import MmwdError
from mmwd.files import allow_open_files, private_folder
from mmwd.heap import use_one_heap
from mmwd.hub.app import make_app
from mmwd.hub.db.storage import Storage
from mmwd.hub.http.protocol import LimitedProtocol
from mmwd.hub.hub import Hub
from mmwd.hub.options import Options
from mmwd.texts import tr

_OPEN_FILES = 65_536  # Each open index and waiting device takes some.
_COUNTS = {
    "accounts": "Accounts.",
    "end_users": "End users of apps.",
    "unread_items": "Items that wait for the reader.",
    "memories_to_mask": "Memories that newer masking rules have yet to go through.",
    "stored_bytes": "Bytes held, before compression.",
}


@contextmanager
def _binding(host: str, port: int, option: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise MmwdError(
            tr(
                "Cannot listen on {host}:{port}: {reason}. Choose another {option}.",
                host=host,
                port=port,
                reason=error.strerror,
                option=option,
            )
        ) from error


def _serve_metrics(hub: Hub) -> None:
    """On a port of their own, so that a reverse proxy does not publish them."""
    for name, meaning in _COUNTS.items():
        Gauge(f"mmw_hub_{name}", meaning).set_function(partial(hub.storage.work.count, name))
    Gauge("mmw_hub_open_indexes", "Memories that are ready for search.").set_function(lambda: len(hub.indexes))
    with _binding("127.0.0.1", hub.options.metrics_port, "--metrics-port"):
        start_http_server(hub.options.metrics_port, "127.0.0.1")


def serve(storage: Storage, options: Options, on_listening: Callable[[str], None]) -> int | None:
    """If it has met damage, it gives its port, so that a new process can rebuild the database and go on there."""
    use_one_heap()
    with _binding(options.host, options.port, "--port"):
        family = socket.AF_INET6 if ":" in options.host else socket.AF_INET
        listener = socket.create_server((options.host, options.port), family=family, backlog=2048)
    hub = Hub(storage, replace(options, port=listener.getsockname()[1]))

    may_rebuild = not storage.db.is_suspect()  # Otherwise that was just tried, and there was no room.

    class Server(uvicorn.Server):
        async def on_tick(self, counter: int) -> bool:
            return await super().on_tick(counter) or (may_rebuild and storage.db.is_suspect())

        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            hub.waiters.announce_all()  # Or each waiting device would hold the shutdown up.
            await super().shutdown(sockets)

    allow_open_files(_OPEN_FILES)
    masking.use_cache(private_folder(storage.folder / "cache"))
    if options.metrics_port:
        _serve_metrics(hub)
    config = uvicorn.Config(
        make_app(hub),
        log_level="warning",
        access_log=False,
        server_header=False,
        date_header=False,
        proxy_headers=False,
        ws="none",
        http=LimitedProtocol,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=5,
    )
    # Each waiting device holds many objects, and a full collection stops every request while it walks them all.
    gc.freeze()
    gc.set_threshold(20_000, 10, 100)
    on_listening(hub.options.address)
    Server(config).run([listener])
    return hub.options.port if may_rebuild and storage.db.is_suspect() else None
