"""What lives where in the state folder."""

from pathlib import Path

from mmwd.launch.folders import socket_path, state_folder


class StateFolder:
    def __init__(self, root: Path | None = None) -> None:
        self.root = root or Path(state_folder())
        self.config = self.root / "config.toml"
        self.receipt = self.root / "agent.json"
        self.link = self.root / "link.json"
        self.device = self.root / "device.json"
        self.exclusions = self.root / "exclusions.json"
        self.spare_exclusions = self.root / "exclusions-spare.json"
        self.exclusions_lock = self.exclusions.with_suffix(".lock")
        self.restrictions = self.root / "restrictions.json"
        self.archive = self.root / "archive.db"
        self.reserve = self.root / "archive-reserve"
        self.index = self.root / "index"
        self.semantic = self.root / "semantic"
        self.cache = self.root / "cache"
        self.log = self.root / "mmwd.log"
        self.lock = self.root / "mmwd.lock"
        self.socket = Path(socket_path(str(self.root)))
