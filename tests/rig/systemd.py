"""A private systemd user manager, for a user who is not root, in namespaces of its own."""

import contextlib
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil

from tests.rig import needs
from tests.rig.machine import Machine, eventually

UID = 54321
_SYSTEMD = "/usr/lib/systemd/systemd"


def _open_up(scratch):
    """Shell lines that let that user reach Python and the checkout, and nothing else in a closed folder."""
    needed = {Path(sys.base_prefix).resolve(), Path(sys.prefix).resolve(), needs.REPOSITORY}
    closed = {path: parent for path in needed for parent in path.parents if not parent.stat().st_mode & 0o001}
    moves = [(shlex.quote(str(path)), scratch / f"kept{number}") for number, path in enumerate(sorted(closed))]
    return [
        *(f"mkdir {kept} && mount --bind {path} {kept}" for path, kept in moves),
        *(f"mount -t tmpfs -o mode=755 tmpfs {shlex.quote(str(parent))}" for parent in set(closed.values())),
        *(f"mkdir -p {path} && mount --bind {kept} {path}" for path, kept in moves),
    ]


@contextlib.contextmanager
def user_manager():
    """Gives a Machine whose commands run as that user. Call `own()` after writing files as root."""
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()] if sys.platform == "linux" else []
    cgroups = next((Path(mount[1]) for mount in mounts if mount[2] == "cgroup2"), None)
    needs.that(os.geteuid() == 0 and cgroups and os.path.exists(_SYSTEMD), "root, cgroup2 and systemd")
    scratch = Path(tempfile.mkdtemp(prefix="mmwd-systemd-"))
    scratch.chmod(0o755)
    machine = Machine(scratch / "home", XDG_RUNTIME_DIR=str(scratch / "run"))
    machine.units = machine.home / ".config/systemd/user"
    machine.units.mkdir(parents=True)
    (scratch / "run").mkdir(0o700)
    group = cgroups / scratch.name
    group.mkdir()
    machine.own = lambda: subprocess.run(["chown", "-hR", f"{UID}:{UID}", machine.home], check=True)
    subprocess.run(["chown", "-R", f"{UID}:{UID}", machine.home, scratch / "run", group], check=True)
    as_user = ["setpriv", "--reuid", str(UID), "--regid", str(UID), "--clear-groups"]
    inside = [
        "set -e",
        "mount -t tmpfs tmpfs /run && mkdir -p /run/systemd/system && mount -t cgroup2 none /sys/fs/cgroup",
        *_open_up(scratch),
        f"exec {' '.join(as_user)} {_SYSTEMD} --user --unit=basic.target",
    ]
    launch = f'echo $$ > {group}/cgroup.procs && exec unshare --mount --cgroup --propagation private sh -c "$0"'
    env = machine.env | {"PATH": "/usr/bin:/bin", "SYSTEMD_UNIT_PATH": f"{machine.units}:/usr/lib/systemd/user"}
    manager = subprocess.Popen(["sh", "-c", launch, "\n".join(inside)], env=env, cwd="/")
    try:
        eventually((scratch / "run/systemd/private").exists)
        machine.prefix = ["nsenter", "--mount", "--target", str(manager.pid), f"--wd={machine.home}", *as_user]
        yield machine
    finally:
        machine._stack.close()
        manager.terminate()
        manager.wait(60)
        folders = sorted((path for path in [group, *group.rglob("*")] if path.is_dir()), reverse=True)
        for folder in folders:
            left = [psutil.Process(int(pid)) for pid in (folder / "cgroup.procs").read_text().split()]
            for process in left:
                process.kill()
            psutil.wait_procs(left, 10)
            folder.rmdir()
        shutil.rmtree(scratch)
