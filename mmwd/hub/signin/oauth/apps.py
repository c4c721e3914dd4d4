"""OAuth clients, which register themselves, and the addresses that they may send people to."""

import os
import re
from urllib.parse import urlencode, urlsplit

import msgspec

from mmwd import clock
from mmwd.memory.store.sql.database import Database

_KEPT_WITHOUT_GRANT = 10_000
_LOOPBACK = re.compile(r"\Ahttp://(?:localhost|127\.0\.0\.1|\[::1\])(?::[0-9]{1,5})?(?=/)")
_HTTPS = re.compile(r"https://[a-z0-9.-]+(?::[0-9]{1,5})?/")
# An editor's own scheme, or one named after a domain as RFC 8252 has it. Any other may start who knows what program.
_OF_AN_APP = re.compile(
    r"(?:cursor|vscode|vscode-insiders|vscodium|windsurf|jetbrains|zed|kiro|[a-z][a-z0-9-]*(?:\.[a-z0-9-]+){2,}):/[!-~]+"
)


def is_loopback(address: str) -> bool:
    return bool(_LOOPBACK.match(address))


def is_safe_address(address: str) -> bool:
    return (is_loopback(address) or bool(_HTTPS.match(address))) and "#" not in address and len(address) <= 1000


def is_of_an_app(address: str) -> bool:
    return bool(_OF_AN_APP.fullmatch(address))


def is_usable_redirect(address: str) -> bool:
    return is_safe_address(address) or (is_of_an_app(address) and "#" not in address and len(address) <= 1000)


def destination(address: str) -> str:
    """What a person can judge an app by."""
    parts = urlsplit(address)
    return f"{parts.scheme}://{parts.netloc}" if is_of_an_app(address) else parts.netloc


def document_hosts() -> list[str]:
    """The hosts from which the hub may fetch an app's description."""
    return os.environ.get("MMW_HUB_CLIENT_HOSTS", "").lower().replace(",", " ").split()


def with_query(address: str, **values: str) -> str:
    return f"{address}{'&' if '?' in address else '?'}{urlencode({k: v for k, v in values.items() if v})}"


class App(msgspec.Struct, frozen=True):
    id: str
    name: str
    redirects: list[str]
    secret_hash: str

    def may_send_to(self, address: str) -> bool:
        """Exactly as registered, but that a program on the person's computer listens wherever it can."""
        return _LOOPBACK.sub("http://localhost", address) in {
            _LOOPBACK.sub("http://localhost", each) for each in self.redirects
        }


class Apps:
    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, app: App) -> None:
        """Anyone may register, so only the latest of those that nobody has connected are kept."""
        redirects = msgspec.json.encode(app.redirects).decode()
        unused = "FROM apps WHERE id NOT IN (SELECT app FROM grants)"
        with self._db.transaction():
            self._db.run("DELETE FROM apps WHERE id = ?", app.id)  # A document is read afresh at each sign-in.
            sql = "INSERT INTO apps VALUES (?, ?, ?, ?, ?)"
            self._db.run(sql, app.id, app.name, redirects, app.secret_hash, clock.now())
            last_kept = f"SELECT created {unused} ORDER BY created DESC LIMIT 1 OFFSET ?"
            self._db.run(f"DELETE {unused} AND created < ({last_kept})", _KEPT_WITHOUT_GRANT - 1)

    def get(self, app_id: str) -> App | None:
        if not app_id.isprintable():  # PostgreSQL refuses NUL.
            return None
        row = self._db.row("SELECT name, redirects, secret_hash FROM apps WHERE id = ?", app_id)
        return App(app_id, row[0], msgspec.json.decode(row[1]), row[2]) if row else None
