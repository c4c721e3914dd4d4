"""A server of the official SDK, 1.x or 2.x, behind a bearer key. Arguments: PORT json|sse stateful|stateless"""

import json
import socket
import sys
from importlib.metadata import version

import anyio
import uvicorn

port, style, state = sys.argv[1:]
options = {"json_response": style == "json", "stateless_http": state == "stateless"}
settings = {"instructions": "Echoes things.", "log_level": "ERROR"}
if is_old := version("mcp").startswith("1."):
    from mcp.server.fastmcp import Context, FastMCP

    server = FastMCP("sdk", **settings, **options)
else:
    from mcp.server.mcpserver import Context, MCPServer

    server = MCPServer("sdk", **settings)


@server.tool()
def echo(text: str) -> str:
    return text


@server.tool()
def search(query: str) -> str:
    return f"upstream found {query}"


@server.tool()
def fail() -> str:
    raise ValueError("it broke")


@server.tool()
async def about(ctx: Context) -> str:
    await ctx.report_progress(1, 2)
    await anyio.sleep(0)
    request = ctx.request_context.request
    return json.dumps({"headers": dict(request.headers), "port": request.client.port})


app = server.streamable_http_app() if is_old else server.streamable_http_app(**options)


async def guarded(scope, receive, send):
    if scope["type"] == "http" and dict(scope["headers"]).get(b"authorization") != b"Bearer right":
        status = 401 if scope["path"] == "/mcp" else 404
        await send({"type": "http.response.start", "status": status, "headers": []})
        await send({"type": "http.response.body", "body": b""})
    else:
        await app(scope, receive, send)


listener = socket.create_server(("127.0.0.1", int(port)))
listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
print(listener.getsockname()[1], flush=True)
uvicorn.Server(uvicorn.Config(guarded, log_level="error", timeout_keep_alive=600)).run([listener])
