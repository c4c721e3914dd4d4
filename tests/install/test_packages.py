"""Installed as a user would, by someone who is not root, with no index to download from."""

import itertools
import os
import shutil
import subprocess
import tarfile
import tempfile
import zipfile
from pathlib import Path

import pytest

from tests.install.support import examine
from tests.rig import needs
from tests.rig.mcp_client import McpClient
from tests.rig.systemd import user_manager
from tests.rig.transcripts import Claude

EVERY_WAY = list(itertools.product(("pip", "uv tool", "uvx"), ("wheel", "git"), ("3.11", "3.13")))
USUAL_WAYS = [("pip", "git", "3.13"), ("uv tool", "git", "3.11"), ("uvx", "wheel", "3.13")]


def run(*command, cwd=None):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def release():
    """A folder that anyone may read, with a git repository, the sdist, the wheel built from that, and uv."""
    needs.that("MMWD_TEST_WHEELHOUSE" in os.environ, "a wheelhouse; see .ci/needs/install.sh")
    wheelhouse = Path(os.environ["MMWD_TEST_WHEELHOUSE"])
    with tempfile.TemporaryDirectory(prefix="mmwd-release-") as name:
        folder, source = Path(name), Path(name, "source")
        folder.chmod(0o755)
        for file in run("git", "ls-files", "-co", "--exclude-standard", cwd=needs.REPOSITORY).splitlines():
            (source / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(needs.REPOSITORY / file, source / file, follow_symlinks=False)
        for step in ("init", "add .", "-c user.name=test -c user.email=test@example.com commit -m release"):
            run("git", *step.split(), cwd=source)
        with zipfile.ZipFile(max(wheelhouse.glob("uv-*.whl"))) as uv:
            for program in (each for each in uv.namelist() if each.endswith(("/scripts/uv", "/scripts/uvx"))):
                (folder / Path(program).name).write_bytes(uv.read(program))
                (folder / Path(program).name).chmod(0o755)
        python = os.environ["MMWD_TEST_PYTHONS"].split(":")[0]
        run(folder / "uv", "build", "--offline", "--no-index", "-f", wheelhouse, "-p", python, "-o", folder, source)
        next(folder.glob("*.whl")).chmod(0o644)
        yield folder


def test_the_wheel_and_the_sdist_carry_every_file_of_the_package(release):
    source = release / "source"
    files = {name: (source / name).read_bytes() for name in run("git", "ls-files", "mmwd", cwd=source).splitlines()}
    assert b"ExecStart" in files["mmwd/install/units/mmwd.service"]
    with zipfile.ZipFile(next(release.glob("*.whl"))) as wheel:
        assert {name: wheel.read(name) for name in wheel.namelist() if name.startswith("mmwd/")} == files
    with tarfile.open(next(release.glob("*.tar.gz"))) as sdist:
        names = {name.partition("/")[2] for name in sdist.getnames()}
    assert names >= {*files, "systemd/mmwd.socket", "launchd/mmwd.plist", "packaging/Containerfile"}


@pytest.mark.parametrize(
    ("tool", "origin", "version"), EVERY_WAY if os.environ.get("MMWD_TEST_EVERY_INSTALL") else USUAL_WAYS
)
def test_an_installed_copy_runs_the_main_job(release, tool, origin, version):
    python = dict(zip(("3.11", "3.13"), os.environ["MMWD_TEST_PYTHONS"].split(":"), strict=True))[version]
    with user_manager() as machine:

        def must(*command):
            done = machine.run(*command)
            assert done.returncode == 0, done.stdout + done.stderr
            return done.stdout

        def finds_it(*agent):
            with McpClient([*machine.prefix, *agent], machine.env, "/") as shim:
                return "93 seconds" in shim.initialize().call("search", query="when does the walrus cache expire")

        home, wheelhouse = machine.home, os.environ["MMWD_TEST_WHEELHOUSE"]
        source = f"git+file://{home}/source" if origin == "git" else str(next(release.glob("*.whl")))
        shutil.copytree(release / "source/.git", home / "source/.git")
        machine.env |= {"PATH": f"{home}/.local/bin:{home}/venv/bin:{release}:/usr/bin:/bin", "MMW_SCOPE": "all"}
        machine.env |= {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": wheelhouse, "PIP_NO_COMPILE": "0"}
        (home / ".config/uv").mkdir()
        (home / ".config/uv/uv.toml").write_text(f'no-index = true\nfind-links = ["{wheelhouse}"]\n')
        Claude(machine).user("The walrus cache expires after 93 seconds.")
        machine.own()
        if tool == "pip":
            must(python, "-m", "venv", "venv")
            must("pip", "install", source)
        elif tool == "uv tool":
            must("uv", "tool", "install", "--python", python, source)
        else:
            uvx = ["uvx", "--python", python, "--from", source]
            must(*uvx, "mmw-agent", "sync")
            assert finds_it(*uvx, "mmw-agent")
        must(*(uvx if tool == "uvx" else []), "mmwctl", "install", "--yes")
        must("uv", "cache", "clean")

        programs = Path(must("sh", "-c", "command -v mmw-agent").strip()).resolve().parent
        facts = must(programs / "python", "-c", "import mmwd, os, sys; print(mmwd.__file__, os.getuid(), sys.version)")
        place, user, found_version = facts.split()[:3]
        assert (place.startswith(str(home)), user != "0", found_version[:4]) == (True, True, version)
        assert must("systemctl", "--user", "is-active", "mmwd") == "active\n"
        assert machine.sync()["sessions"] == 1
        assert finds_it("mmw-agent")
        report = examine(machine)
        assert (report["findings"], "Claude Code starts the shim" in str(report["passed"])) == ([], True)
