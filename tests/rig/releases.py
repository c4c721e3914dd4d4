"""The programs of a released commit, taken from this repository's history."""

import subprocess
import sys
import tomllib

from tests.rig import needs

FORMAT_1 = "29621d3"


def programs_of(commit, folder):
    """Gives the variables under which a machine runs them."""
    archive = subprocess.run(
        [needs.program("git"), "-c", "safe.directory=*", "archive", commit], cwd=needs.REPOSITORY, capture_output=True
    )
    needs.that(archive.returncode == 0, f"the commit {commit}, which a shallow clone lacks")
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    (folder / "bin").mkdir()
    for name, entry in tomllib.loads((folder / "pyproject.toml").read_text())["project"]["scripts"].items():
        module, function = entry.split(":")
        (folder / "bin" / name).write_text(f"#!{sys.executable} -P\nfrom {module} import {function}\n{function}()\n")
        (folder / "bin" / name).chmod(0o755)
    return {"PATH": f"{folder}/bin:/usr/bin:/bin", "PYTHONPATH": str(folder)}
