"""The official suite's client scenarios, with the bridge as the client."""

import os
import sys

import pytest

from tests.daemon.bridge.servers import ONLY_LOOPBACK
from tests.rig import needs


@pytest.mark.parametrize(
    ("scenario", "version"),
    [
        ("initialize", "2025-11-25"),
        ("tools_call", "2025-11-25"),
        ("tools_call", "2026-07-28"),
        ("request-metadata", "2026-07-28"),
        ("http-standard-headers", "2026-07-28"),
        ("http-custom-headers", "2026-07-28"),
        ("http-invalid-tool-headers", "2026-07-28"),
    ],  # sse-retry times the reconnection, which a loaded machine may miss. test_faults.py resumes a stream.
)
def test_the_bridge_passes(machine, scenario, version):
    suite = os.environ.get("MMWD_TEST_CONFORMANCE")
    needs.that(suite, "the conformance suite in MMWD_TEST_CONFORMANCE; see .ci/needs")
    ran = machine.run(
        *ONLY_LOOPBACK,
        *(f"{suite}/node_modules/.bin/conformance", "client", "--timeout", 200_000),
        *("--command", f"{sys.executable} -m tests.daemon.bridge.conformance_client"),
        *("--scenario", scenario, "--spec-version", version),
        PATH=f"{suite}/node/bin:/usr/bin:/bin:/usr/sbin",
        PYTHONPATH=str(needs.REPOSITORY),
    )
    assert (ran.returncode, "OVERALL: PASSED" in ran.stdout + ran.stderr) == (0, True), ran.stdout + ran.stderr
