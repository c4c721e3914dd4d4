"""Start the shim as a client does, and hold a short conversation with it."""

import contextlib
import json
import tempfile
from typing import Any

import anyio
from anyio.abc import Process
from anyio.streams.buffered import BufferedByteReceiveStream

from mmwd.errors import MmwdError
from mmwd.mcp.protocol import MAX_MESSAGE_BYTES, META
from mmwd.texts import tr

_WAIT_S = 30
_ABOUT = {"name": "mmwctl doctor", "version": "1"}
_DISCOVERY = {f"{META}protocolVersion": "2026-07-28", f"{META}clientInfo": _ABOUT, f"{META}clientCapabilities": {}}


async def _converse(process: Process, discovers: bool) -> int:
    assert process.stdin
    assert process.stdout
    send, replies = process.stdin.send, BufferedByteReceiveStream(process.stdout)

    async def ask(method: str, **params: object) -> Any:
        params |= {"_meta": _DISCOVERY} if discovers else {}
        await send(json.dumps({"jsonrpc": "2.0", "id": method, "method": method, "params": params}).encode() + b"\n")
        while (reply := json.loads(await replies.receive_until(b"\n", MAX_MESSAGE_BYTES))).get("id") != method:
            pass
        if "error" in reply or reply["result"].get("isError"):
            raise MmwdError(reply["error"]["message"] if "error" in reply else reply["result"]["content"][0]["text"])
        return reply["result"]

    if discovers:
        await ask("server/discover")
    else:
        await ask("initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=_ABOUT)
        await send(b'{"jsonrpc":"2.0","method":"notifications/initialized"}\n')
    tools = (await ask("tools/list"))["tools"]
    await ask("tools/call", name="mmw_sync_status", arguments={})
    return len(tools)


async def count_tools(command: list[str], environment: dict[str, str], discovers: bool) -> int:
    """Raises MmwdError with whatever went wrong."""
    with tempfile.TemporaryFile() as complaints:
        try:
            process = await anyio.open_process(command, env=environment, stderr=complaints)
        except (OSError, ValueError) as error:
            raise MmwdError(str(error)) from error
        try:
            with anyio.fail_after(_WAIT_S):
                return await _converse(process, discovers)
        except TimeoutError as error:
            raise MmwdError(tr("It gave no answer within {wait_s} s.", wait_s=_WAIT_S)) from error
        except (anyio.IncompleteRead, anyio.BrokenResourceError, ConnectionError) as error:
            complaints.seek(0)
            last_words = complaints.read().decode(errors="replace").strip().rpartition("\n")[2][:500]
            raise MmwdError(last_words or tr("It exited without a word.")) from error
        except (ValueError, LookupError, AttributeError, TypeError, anyio.DelimiterNotFound) as error:
            raise MmwdError(tr("It printed something that is not MCP.")) from error
        finally:
            with contextlib.suppress(ProcessLookupError):
                process.kill()
            await process.aclose()
