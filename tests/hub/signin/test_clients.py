"""Other people's OAuth clients sign in through Chromium, call tools, refresh, and are cut off."""

import os
import subprocess
import sys

from tests.daemon.bridge.servers import ONLY_LOOPBACK
from tests.rig import needs


def connect(*client):
    needs.program("chromium")
    command = [*ONLY_LOOPBACK, sys.executable, "-m", "tests.hub.signin.connect", *client]
    env = os.environ | {"PATH": f"{os.environ['PATH']}:/usr/sbin"}
    done = subprocess.run(command, cwd=needs.REPOSITORY, env=env, capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stderr[-5000:]


def test_the_official_sdk():
    connect()


def test_mcp_remote():
    tools = os.environ.get("MMWD_TEST_CONFORMANCE")
    needs.that(tools, "mcp-remote in MMWD_TEST_CONFORMANCE; see .ci/needs/conformance.sh")
    connect(f"{tools}/node/bin/node", f"{tools}/node_modules/.bin/mcp-remote")
