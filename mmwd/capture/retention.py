"""Warn of sessions that their client will delete while nothing captures them."""

from collections.abc import Iterator, Mapping

from mmwd.capture.roots import find_roots, walk
from mmwd.clients import CLIENTS
from mmwd.settings import Config
from mmwd.texts import tr


def retention_warnings(environment: Mapping[str, str], config: Config, written_after: int = 0) -> Iterator[str]:
    """One for each client that deletes old sessions, and has some written after that time."""
    roots = find_roots(environment, config)
    for client in (each for each in CLIENTS.values() if each.retention_setting):
        trees = (tree for root in roots if root.client == client.name for tree in root.trees())
        if any(file.written > written_after for tree in trees for file in walk(tree, tree.folder)):
            yield tr(
                "{title} deletes sessions after 30 days, unless {setting} in its settings says otherwise.",
                title=client.title,
                setting=client.retention_setting,
            )
