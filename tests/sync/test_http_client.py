"""What becomes of a request when the other side stalls or hangs up. The servers are the test's own, on loopback."""

import asyncio
import errno
import socket
from contextlib import aclosing
from types import SimpleNamespace

import anyio
import psutil
import pytest

from mmwd.endpoint import BrokenOffError, Endpoint, UnreachableError
from mmwd.http_client import Http, read_body
from mmwd.install.doctor.local import check_sync
from mmwd.settings import Config


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        yield listener


def url_of(listener):
    return f"http://127.0.0.1:{listener.getsockname()[1]}"


async def post(http, url, body=b"{}"):
    async with http.request("POST", url, body) as response:
        return await read_body(response, 1 << 20)


@pytest.mark.parametrize("size", [2, 16 << 20])
def test_a_stalled_call_times_out_and_leaves_no_connection_or_task(listener, size):
    async def call():
        before = psutil.Process().num_fds()
        async with aclosing(Http(Endpoint(url_of(listener), "key"), Config(), silence_s=0.1)) as http:
            with pytest.raises(BrokenOffError, match="no answer in time"):
                await post(http, url_of(listener), bytes(size))
            await asyncio.sleep(0.05)
            assert (psutil.Process().num_fds(), len(asyncio.all_tasks())) == (before, 1)

    asyncio.run(call())


def test_a_call_through_a_proxy_that_hangs_up_was_never_sent(listener):
    async def call():
        endpoint = Endpoint("https://hub.test", "key", proxy=url_of(listener).replace("//", "//ann:sesame@"))
        server = await asyncio.start_server(lambda _, writer: writer.close(), sock=listener)
        async with server, aclosing(Http(endpoint, Config())) as http:
            await post(http, endpoint.url)

    said = f"through the proxy {url_of(listener)} "
    with pytest.raises(UnreachableError, match=said) as caught:
        asyncio.run(call())
    assert not isinstance(caught.value, BrokenOffError)


@pytest.mark.parametrize("address", ["https://hub..test", "https://hub\\test", "https://:sesame@hub.test"])
def test_an_address_that_cannot_be_used_is_named_without_a_traceback(machine, address):
    said = machine.ctl("login", code=1, MMW_ENDPOINT=address, MMW_API_KEY="key").stderr
    assert ("address" in said, "Traceback" in said, "sesame" in said) == (True, False, False)


@pytest.mark.parametrize("platform", ["darwin", "linux"])
def test_no_route_names_the_local_network_permission_on_a_mac(listener, monkeypatch, platform):
    async def refuse(*_, **__):
        raise OSError(errno.EHOSTUNREACH, "refused by the system")

    async def call():
        async with aclosing(Http(Endpoint(url_of(listener), "key"), Config())) as http:
            monkeypatch.setattr(anyio, "connect_tcp", refuse)
            monkeypatch.setattr("mmwd.http_client.sys", SimpleNamespace(platform=platform))
            with pytest.raises(UnreachableError, match="No route to host") as caught:
                await post(http, url_of(listener))
        return str(caught.value)

    cycle = {"state": "offline", "error": asyncio.run(call())}
    [finding] = check_sync({"not_covered_by_consent": [], "last_cycle": cycle})
    assert ("Local Network" in finding.cause, "LocalNetwork" in finding.fix) == (platform == "darwin",) * 2
