"""Where the state folder and its socket are."""

import os

_LONGEST_SOCKET_PATH = 103


def named_folder(name: str) -> str:
    given = os.environ.get(name, "").strip()
    return given and os.path.realpath(os.path.expanduser(given))


def default_state_folder() -> str:
    return os.path.realpath(os.path.expanduser("~/.mmw"))


def state_folder() -> str:
    return named_folder("MMW_AGENT_HOME") or default_state_folder()


def socket_path(state: str) -> str:
    path = os.path.join(state, "mmwd.sock")
    if len(os.fsencode(path)) <= _LONGEST_SOCKET_PATH:
        return path
    import hashlib

    return f"/tmp/mmwd-{os.getuid()}/{hashlib.sha256(os.fsencode(state)).hexdigest()[:24]}.sock"
