"""What an operator chooses when starting a hub."""

import re
from dataclasses import dataclass

from mmwd.errors import UsageError

_ORIGIN = re.compile(r"https?://(?:[a-z0-9.-]+|\[[0-9a-f:]+\])(?::\d{1,5})?")


@dataclass
class Options:
    host: str = "127.0.0.1"
    port: int = 0
    public_url: str = ""
    metrics_port: int = 0
    account_rate: int = 500
    user_rate: int = 10
    open_indexes: int = 32

    def __post_init__(self) -> None:
        url = self.public_url.strip().lower().rstrip("/")
        if url and not _ORIGIN.fullmatch(url):
            raise UsageError(
                f"{url!r} cannot be the public URL. Write it like https://memory.example.com, with no path."
            )
        # Browsers leave the scheme's own port out of an Origin.
        self.public_url = url.removesuffix(":443" if url.startswith("https") else ":80")

    @property
    def address(self) -> str:
        return f"http://[{self.host}]:{self.port}" if ":" in self.host else f"http://{self.host}:{self.port}"

    @property
    def url(self) -> str:
        """Never taken from a request's headers, which its sender chooses."""
        return self.public_url or self.address
