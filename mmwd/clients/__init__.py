"""One adapter per coding client."""

from mmwd.clients.base import Client, Message, Outline, Record, Role, Stream
from mmwd.clients.claude import ClaudeCode
from mmwd.clients.codex import Codex
from mmwd.clients.gemini import GeminiCli
from mmwd.clients.opencode import OpenCode

CLIENTS: dict[str, Client] = {client.name: client for client in (ClaudeCode(), Codex(), GeminiCli(), OpenCode())}

__all__ = ["CLIENTS", "Client", "Message", "Outline", "Record", "Role", "Stream"]
