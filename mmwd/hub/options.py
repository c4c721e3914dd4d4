"""What an operator chooses when starting a hub."""

import os
import re
from dataclasses import dataclass, field

from mmwd.errors import UsageError
from mmwd.texts import tr

_ORIGIN = re.compile(r"https?://(?:[a-z0-9.-]+|\[[0-9a-f:]+\])(?::\d{1,5})?")

_MODEL_URL = re.compile(r"https?://[^/@]+(?:/|$)", re.IGNORECASE)  # With no password, which the log would show.


@dataclass(frozen=True)
class Model:
    """An OpenAI-compatible endpoint that draws facts from items."""

    url: str
    name: str
    key: str = field(repr=False)

    @classmethod
    def from_environment(cls) -> "Model | None":
        url, name, key = (os.environ.get(f"MMW_HUB_READER_{part}", "").strip() for part in ("URL", "MODEL", "KEY"))
        if not (url or name):
            return None
        if not (name and _MODEL_URL.match(url)):
            raise UsageError(
                tr(
                    "To read facts with a model, set both MMW_HUB_READER_URL (like http://127.0.0.1:11434/v1) "
                    "and MMW_HUB_READER_MODEL."
                )
            )
        return cls(url.rstrip("/"), name, key)


@dataclass
class Options:
    host: str = "127.0.0.1"
    port: int = 0
    public_url: str = ""
    metrics_port: int = 0
    account_rate: int = 500
    user_rate: int = 10
    open_indexes: int = 128
    ram_index_bytes: int = 500_000
    model: Model | None = None
    access_token_seconds: int = 3600
    refresh_token_seconds: int = 90 * 86_400
    refresh_reuse_seconds: int = 3600

    def __post_init__(self) -> None:
        url = self.public_url.strip().lower().rstrip("/")
        if url and not _ORIGIN.fullmatch(url):
            raise UsageError(
                tr("{url!r} cannot be the public URL. Write it like https://memory.example.com, with no path.", url=url)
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
