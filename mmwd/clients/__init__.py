"""The coding clients: what mmwd needs of one, and an adapter for each."""

import os
import re
from collections.abc import Iterator, Mapping
from importlib import import_module

from mmwd.clients.base import MEMORY_FOLDER, Client
from mmwd.clients.work.records import Stream
from mmwd.errors import UsageError
from mmwd.texts import tr

__all__ = ["CLIENTS", "MEMORY_FOLDER", "Client", "Stream", "client_behind", "client_named"]


class _Clients(Mapping[str, Client]):
    """The files in adapters/. Each is imported when its client is first asked for."""

    def __init__(self) -> None:
        files = os.listdir(os.path.join(os.path.dirname(__file__), "adapters"))
        stems = [each.removesuffix(".py") for each in files if each.endswith(".py") and each[0].isalpha()]
        self._modules = {stem.replace("_", "-"): stem for stem in sorted(stems)}
        self._loaded: dict[str, Client] = {}

    def __getitem__(self, name: str) -> Client:
        if name not in self._loaded:
            members = vars(import_module(f"{__name__}.adapters.{self._modules[name]}")).values()
            [adapter] = (each for each in members if isinstance(each, type) and vars(each).get("name") == name)
            self._loaded.setdefault(name, adapter())
        return self._loaded[name]

    def __contains__(self, name: object) -> bool:
        return name in self._modules

    def __iter__(self) -> Iterator[str]:
        return iter(self._modules)

    def __len__(self) -> int:
        return len(self._modules)


CLIENTS: Mapping[str, Client] = _Clients()


def _words(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text.lower()))


def client_named(wanted: str) -> str:
    """As a person may type its name or title."""
    if wanted in CLIENTS:
        return wanted
    for client in CLIENTS.values():
        if _words(wanted) in (_words(client.name), _words(client.title)):
            return client.name
    raise UsageError(
        tr("There is no client {wanted!r}. Use one of: {clients}.", wanted=wanted[:40], clients=", ".join(CLIENTS))
    )


def client_behind(program: str) -> str:
    """The client that calls itself so over MCP or HTTP, such as "codex-mcp-client"; empty if there is none."""
    words = f" {_words(program)} "
    named = [name for name in CLIENTS if f" {_words(name)} " in words]
    return min(named, key=lambda name: (words.index(f" {_words(name)} "), -len(name)), default="")
