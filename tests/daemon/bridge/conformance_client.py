"""What the conformance suite runs as its client: a shim whose endpoint is the last argument. It calls every tool."""

import json
import os
import sys
import tempfile

from tests.rig.machine import Machine

_SAMPLES = {"string": "text", "number": 2, "integer": 2, "boolean": True}

with tempfile.TemporaryDirectory() as home, Machine(home) as machine:
    local = set(machine.shim().tools())
    shim = machine.shim(MMW_ENDPOINT=sys.argv[-1], MMW_API_KEY="key").initialize()
    shim.request("tools/call", name="wait_for_the_list")
    calls = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}")).get("toolCalls") or [
        {
            "name": name,
            "arguments": {
                field: _SAMPLES.get(schema.get("type"))
                for field, schema in tool["inputSchema"].get("properties", {}).items()
            },
        }
        for name, tool in shim.tools().items()
        if name not in local
    ]
    for call in calls:
        print(shim.request("tools/call", **call))
    machine.ctl("stop")
