"""A random mark for each time that a person narrowed what may leave this device.

The hub keeps the latest. A state folder that does not know it was put back from an older backup, and so may have lost a
revocation or an exclusion.
"""

import os
from pathlib import Path

from mmwd.paths import StateFolder
from mmwd.settings import load_json, save_json

KEPT = 200


def restrictions(state: Path) -> list[str]:
    return load_json(StateFolder(state).restrictions, list[str]) or []


def add_restriction(state: Path, mark: str = "") -> None:
    save_json(StateFolder(state).restrictions, [*restrictions(state), mark or os.urandom(8).hex()][-KEPT:])
