import json

from tests.daemon.bridge.servers import CHANGED
from tests.rig.machine import eventually
from tests.rig.transcripts import Claude


def test_the_linked_account_is_served_locally_under_any_of_its_keys_and_names(machine, hub):
    session = Claude(machine).user("the tortoise stays on this computer")
    machine.login(hub)
    machine.sync()
    logins = [
        {"MMW_ENDPOINT": f"{hub.url}/mcp", "MMW_API_KEY": hub.key},
        {"MMW_ENDPOINT": f"http://localhost:{hub.port}", "MMW_API_KEY": hub.add_key()},
    ]
    for _ in ("hub up", "hub down, and a new daemon"):
        for login in logins:
            shim = machine.shim(**login)
            eventually(lambda shim=shim: "recent" in shim.tools())
            assert "local_search" not in shim.tools()
            assert session.id in shim.call("search", query="tortoise")
        hub.kill()
        machine.ctl("stop")


def test_a_shim_for_another_server_sees_no_local_memory_while_the_folder_is_linked(machine, hub, server):
    session = Claude(machine).user("the tortoise")
    machine.sync()
    shim = machine.shim(**server.env).initialize()
    assert session.id in shim.call("search", query="tortoise")
    eventually(lambda: "write" in shim.tools())

    machine.login(hub)
    assert shim.receive()["method"] == CHANGED["method"]
    assert set(shim.tools()) == {"look", "write", "mmw_sync_status"}
    for name in ("search", "local_search", "read", "recent", "remember", "local_forget"):
        assert shim.request("tools/call", name=name, arguments={})["error"]["code"] == -32602
    status = shim.call("mmw_sync_status")
    assert (json.loads(status)["last_cycle"]["state"], str(machine.home) in status) == ("unsupported", False)
    assert shim.call("write") == "done"

    machine.ctl("logout")
    assert session.id in shim.call("search", query="tortoise")
