"""The folders in which a tool's caller works: its MCP roots, or else its working folder."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from mmwd.capture.exclusion import Exclusions
from mmwd.daemon.core import Daemon
from mmwd.mcp.tools import Context
from mmwd.memory.store.model import Folder

ROOTS = "mmwd/roots"  # In a call's meta. The conversation sets it, whatever the client has sent.


class Workspace(NamedTuple):
    roots: Sequence[str]
    path: str  # Where relative paths start.
    folders: list[Folder]  # A note belongs to the first.

    @classmethod
    def locate(cls, daemon: Daemon, caller: Mapping[str, str], roots: Sequence[str]) -> "Workspace":
        """It reads the folders, which may take long."""
        working = caller.get("PWD", "")
        is_inside = not roots or any(f"{working}/".startswith(f"{root}/") for root in roots)
        paths = list(dict.fromkeys([working, *roots] if is_inside else roots))
        folders = [folder for path in paths if (folder := daemon.folder_of({"PWD": path}))]
        if len(folders) > 1:  # A note may tell of any of them, so it is kept as privately as the most private.
            exclusions = Exclusions(daemon.state.exclusions, daemon.store, looks_on_disk=False)
            folders.sort(key=lambda folder: -exclusions.judge("", [folder]))
        return cls(roots, paths[0], folders)

    def context(self, daemon: Daemon, caller: Mapping[str, str]) -> Context:
        context = daemon.context(caller, next(iter(self.folders), None))
        others = (daemon.store.projects().of(folder.checkout).checkouts for folder in self.folders[1:])
        here = context.here.union(*others)
        return replace(context, here=here, scope=context.scope and context.scope._replace(checkouts=here))
