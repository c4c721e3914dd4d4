"""mmw-hub: run a hub, and look after its accounts and keys."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from mmwd import __version__
from mmwd.cli.hub.accounts import account, audit, key, org
from mmwd.cli.hub.people import app, invite, lock_out
from mmwd.cli.hub.values import read_bytes
from mmwd.cli.hub.verify import verify
from mmwd.cli.output import say
from mmwd.cli.running import Program, run_command
from mmwd.errors import UsageError
from mmwd.hub.db import backup as backups
from mmwd.hub.db.storage import DEFAULT_RESERVE_BYTES, Storage, data_folder, database_url, lock_folder
from mmwd.hub.options import Model, Options
from mmwd.logs import start_log
from mmwd.memory.repair.rebuilding import rescued_file
from mmwd.memory.store.sql.guarded import GuardedSqlite
from mmwd.texts import size, speak_to, tr

F = TypeVar("F", bound=Callable[..., Any])
_LIFETIME = click.IntRange(1, 10**9)


def _setting(name: str, default: object, explanation: str, kind: Any = None) -> Callable[[F], F]:
    variable = f"MMW_HUB_{name[2:].upper().replace('-', '_')}"
    return click.option(
        name,
        default=default,
        type=kind,
        help=explanation,
        envvar=variable,
        show_envvar=True,
        show_default=bool(default),
    )


def _has_data() -> bool:
    return bool(database_url()) or any(data_folder().glob("hub*.db"))


@click.group(cls=Program)
@click.version_option(__version__)
def hub() -> None:
    """The server at which your machines meet. Its data is in MMW_HUB_DATA (default ~/.mmw-hub).

    \b
    mmw-hub key add me
    mmw-hub serve --port 8377
    """


@hub.command()
@click.option("--port", default=8377, type=click.IntRange(0, 65535), show_default=True, help="0 takes any free port.")
@click.option("--host", default="127.0.0.1", show_default=True, help="Put a TLS proxy in front of any other.")
@click.option(
    "--min-free",
    default=str(DEFAULT_RESERVE_BYTES),
    envvar="MMW_HUB_MIN_FREE",
    help="Take no uploads with less free disk.",
)
@_setting("--public-url", "", "The address that people use, such as https://memory.example.com.")
@_setting("--metrics-port", 0, "Serve Prometheus metrics on this port of 127.0.0.1.", click.IntRange(0, 65535))
@_setting("--account-rate", Options.account_rate, "Requests a second for an account; 0 for any.", click.IntRange(0))
@_setting("--user-rate", Options.user_rate, "Reads a second for an app's end user; 0 for any.", click.IntRange(0))
@_setting("--open-indexes", Options.open_indexes, "Memories kept ready for search.", click.IntRange(1))
@_setting(
    "--ram-index-bytes", Options.ram_index_bytes, "Smaller memories are indexed in RAM.", click.IntRange(0, 4_000_000)
)
@_setting("--access-token-seconds", Options.access_token_seconds, "How long an app's access token lasts.", _LIFETIME)
@_setting("--refresh-token-seconds", Options.refresh_token_seconds, "How long an unused app stays in.", _LIFETIME)
@_setting("--refresh-reuse-seconds", Options.refresh_reuse_seconds, "How long a used refresh token lasts.", _LIFETIME)
def serve(min_free: str, **given: Any) -> None:
    """Run the hub.

    \b
    mmw-hub serve --port 8377
    mmw-hub serve --public-url https://memory.example.com    behind a TLS proxy
    """
    from mmwd.hub.server import serve as run

    start_log(None)
    options = Options(**given, model=Model.from_environment())
    with lock_folder(data_folder()):
        storage = Storage(data_folder(), read_bytes(min_free) or 0, is_owner=True)
        listening, environment = tr("Listening on {address}"), dict(os.environ)
        os.environ["MMW_LANG"] = "en"  # What the hub answers is for programs and models, on every thread.
        speak_to(os.environ)
        port = run(storage, options, lambda address: say(listening.format(address=address)))
    if port:  # Only a new process is rid of every thread and connection that held the damaged file.
        if isinstance(storage.db, GuardedSqlite):
            storage.db.rescue(rescued_file(storage.file))
        os.execve(sys.executable, [*sys.orig_argv, "--port", str(port)], environment)


hub.add_command(key)
hub.add_command(account)
hub.add_command(org)
hub.add_command(audit)
hub.add_command(invite)
hub.add_command(lock_out)
hub.add_command(app)
hub.add_command(verify)


@hub.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def backup(file: Path) -> None:
    """Copy everything to one file. The hub may go on running.

    \b
    mmw-hub backup ~/backups/hub.db
    """
    if not _has_data():
        raise UsageError(
            tr("There is no hub in {data_folder}. Set MMW_HUB_DATA to its folder.", data_folder=data_folder())
        )
    storage = Storage(data_folder())
    backups.back_up(storage, file)
    storage.audit.record("", "backed_up")
    say(
        tr(
            "Wrote {file} ({size}). It holds all that the hub does, so keep it private.",
            file=file,
            size=size(file.stat().st_size),
        )
    )


@hub.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--yes", is_flag=True, help="Replace the present data without asking.")
def restore(file: Path, yes: bool) -> None:
    """Put a backup in place of the hub's data. Stop the hub first.

    \b
    mmw-hub restore ~/backups/hub.db
    """
    had_data = _has_data()
    if had_data and not yes:
        place = "PostgreSQL" if database_url() else data_folder()
        click.confirm(tr("Replace the data in {data_folder}?", data_folder=place), abort=True)
    backups.restore(file, data_folder())
    Storage(data_folder()).audit.record("", "restored")
    if had_data:
        say(tr("Restored. Revocations and erasures since the backup still hold, and devices send what is newer."))
    else:
        say(
            tr(
                "Restored. Devices send what is newer, erasures first. Revoke again whatever was revoked since the "
                "backup."
            )
        )


@hub.command()
def migrate() -> None:
    """Move the hub from SQLite to the PostgreSQL database in MMW_HUB_DATABASE_URL. Stop the hub first.

    \b
    MMW_HUB_DATABASE_URL=postgresql://mmw@db/mmw mmw-hub migrate
    """
    left = backups.migrate(data_folder())
    Storage(data_folder()).audit.record("", "migrated")
    say(
        tr(
            "Moved. Start the hub with the same MMW_HUB_DATABASE_URL. Once it works, delete {file}: "
            "what people forget from now on stays in that file.",
            file=left,
        )
    )


def main() -> None:
    run_command(hub)
