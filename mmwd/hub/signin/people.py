"""Invitations, passwords, and the browsers that are signed in."""

import secrets
import threading
import unicodedata

from argon2 import PasswordHasher
from argon2.exceptions import VerifyMismatchError

from mmwd import clock
from mmwd.hub.accounts.accounts import Account, hashed
from mmwd.hub.db.storage import Storage

PREFIX = "/my"
PASSWORD_LENGTHS = range(12, 1025)
BROWSER_DAYS = 30
_BROWSERS = 100  # For each account.
_HASHER = PasswordHasher()
_HASHING = threading.Lock()  # Each hash takes 64 MiB.


def _as_typed_anywhere(password: str) -> str:
    return unicodedata.normalize("NFKC", password)


def _hashed_password(password: str) -> str:
    with _HASHING:
        return _HASHER.hash(_as_typed_anywhere(password))


class People:
    def __init__(self, storage: Storage) -> None:
        self._db, self._accounts, self._audit = storage.db, storage.accounts, storage.audit

    def invite(self, name: str, expires: int) -> str:
        """Gives the link's path. An earlier link of that account stops working."""
        account, secret = self._accounts.ensure(name), secrets.token_urlsafe(32)
        with self._db.transaction():
            self._db.run("DELETE FROM invitations WHERE account = ?", account.id)
            self._db.run("INSERT INTO invitations VALUES (?, ?, ?)", account.id, hashed(secret), expires)
            self._audit.record(account.name, "invited", expires=expires)
        return f"{PREFIX}/welcome?invitation={secret}"

    def _holder(self, table: str, secret: str) -> Account | None:
        sql = f"SELECT account FROM {table} WHERE hash = ? AND expires > ?"
        account = self._db.value(sql, hashed(secret), clock.now())
        return self._accounts.current(account) if account else None

    def invited(self, secret: str) -> Account | None:
        return self._holder("invitations", secret)

    def accept(self, secret: str, password: str) -> Account | None:
        """Use the invitation up. Browsers that signed in with an older password are signed out."""
        password_hash = _hashed_password(password)
        with self._db.transaction():
            if account := self.invited(secret):
                self.lock_out(account)
                self._db.run("INSERT INTO passwords VALUES (?, ?)", account.id, password_hash)
                self._audit.record(account.name, "password_set", "page")
            return account

    def lock_out(self, account: Account) -> None:
        with self._db.transaction():
            for table in ("invitations", "passwords", "browsers"):
                self._db.run(f"DELETE FROM {table} WHERE account = ?", account.id)

    def sign_in_by_password(self, name: str, password: str, browser: str) -> str | None:
        """Gives the browser's cookie."""
        sql = "SELECT id, hash FROM accounts JOIN passwords ON account = id WHERE name = ?"
        known = name.isprintable() and self._db.row(sql, name)
        if not known:
            _hashed_password(password)  # The time taken must not tell which names exist.
            return None
        try:
            with _HASHING:
                _HASHER.verify(known[1], _as_typed_anywhere(password))
        except VerifyMismatchError:
            return None
        with self._db.transaction():  # The password may have been changed or removed during the slow check.
            account = self._accounts.current(known[0]) if self._db.row(sql, name) == known else None
            return self.sign_in(account, browser) if account else None

    def sign_in(self, account: Account, browser: str) -> str:
        """Gives the browser's cookie."""
        cookie, now = f"{browser}.{secrets.token_urlsafe(32)}", clock.now()
        with self._db.transaction():
            self._db.run("DELETE FROM browsers WHERE expires <= ?", now)
            self._db.run(
                "INSERT INTO browsers VALUES (?, ?, ?)", hashed(cookie), account.id, now + BROWSER_DAYS * clock.DAY
            )
            kept = "SELECT hash FROM browsers WHERE account = ? ORDER BY expires DESC LIMIT ?"
            sql = f"DELETE FROM browsers WHERE account = ? AND hash NOT IN ({kept})"
            self._db.run(sql, account.id, account.id, _BROWSERS)
            self._audit.record(account.name, "signed_in", "page")
        return cookie

    def mark_of(self, name: str) -> str:
        """For a cookie that shows that a browser has signed in with the present password before."""
        sql = "SELECT hash FROM accounts JOIN passwords ON account = id WHERE name = ?"
        known = self._db.value(sql, name) if name.isprintable() else None
        return hashed(f"known {known}") if known else ""

    def signed_in(self, cookie: str) -> Account | None:
        return self._holder("browsers", cookie)

    def sign_out(self, cookie: str) -> None:
        self._db.run("DELETE FROM browsers WHERE hash = ?", hashed(cookie))
