"""One adapter per coding client."""

from mmwd.clients.base import Client, Message, Outline, Record, Role, Stream
from mmwd.clients.claude import ClaudeCode
from mmwd.clients.codex import Codex

CLIENTS: dict[str, Client] = {client.name: client for client in (ClaudeCode(), Codex())}

__all__ = ["CLIENTS", "Client", "Message", "Outline", "Record", "Role", "Stream"]
