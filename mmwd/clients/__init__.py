"""One adapter per coding client."""

from mmwd.clients.base import MEMORY_FOLDER, Client
from mmwd.clients.claude import ClaudeCode
from mmwd.clients.codex import Codex
from mmwd.clients.gemini import GeminiCli
from mmwd.clients.opencode import OpenCode
from mmwd.clients.work.records import Stream
from mmwd.errors import UsageError
from mmwd.texts import tr

CLIENTS: dict[str, Client] = {client.name: client for client in (ClaudeCode(), Codex(), GeminiCli(), OpenCode())}

__all__ = ["CLIENTS", "MEMORY_FOLDER", "Client", "Stream", "client_named"]


def client_named(wanted: str) -> str:
    name = wanted.strip().lower().replace("-", " ").replace("_", " ")
    for client in CLIENTS.values():
        if name in (client.name, client.title.lower()):
            return client.name
    raise UsageError(
        tr("There is no client {wanted!r}. Use one of: {clients}.", wanted=wanted[:40], clients=", ".join(CLIENTS))
    )
