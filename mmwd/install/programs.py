"""Where mmwd's commands are, by a path that lasts."""

import json
import os
import subprocess
import sys
from importlib.metadata import distribution
from pathlib import Path

from mmwd.errors import MmwdError
from mmwd.texts import tr

_WAIT_S = 600


def run(*command: str) -> str:
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=_WAIT_S)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise MmwdError(tr("Cannot run `{command}`: {error}", command=" ".join(command), error=error)) from error
    if done.returncode:
        raise MmwdError(
            tr(
                "`{command}` failed: {stderr}",
                command=" ".join(command),
                stderr=done.stderr.strip() or done.stdout.strip(),
            )
        )
    return done.stdout.strip()


def is_in_uv_cache() -> bool:
    cache = Path(sys.prefix).resolve().parent
    return cache.name.startswith("archive-v") and (cache.parent / "CACHEDIR.TAG").exists()


def _uv() -> str:
    return os.environ.get("UV", "uv")


def lasting_copy_command() -> list[str]:
    """Installs what uvx is running, from where uvx got it."""
    origin = json.loads(distribution("mmwd").read_text("direct_url.json") or "{}")
    if not origin:
        raise MmwdError(
            tr("This copy of mmwd is in uv's cache, which does not last. Install it with `uv tool install`.")
        )
    vcs = origin.get("vcs_info")
    source = f"{vcs['vcs']}+{origin['url']}@{vcs['commit_id']}" if vcs else origin["url"]
    return [_uv(), "tool", "install", "--python", os.path.realpath(sys.executable), source]


def programs_folder() -> Path:
    if is_in_uv_cache():
        return Path(run(_uv(), "--color", "never", "tool", "dir", "--bin")).resolve()
    called = Path(os.path.abspath(sys.argv[0]))  # Links stay: Homebrew's outlive the version that they point to.
    for folder in (called.parent, called.resolve().parent):
        if all((folder / name).exists() for name in ("mmwd", "mmwctl", "mmw-agent")):
            return folder
    raise MmwdError(tr("mmwd and mmw-agent are not beside {called}. Install mmwd again.", called=called))
