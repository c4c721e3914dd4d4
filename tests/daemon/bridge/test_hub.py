from tests.rig.machine import eventually
from tests.rig.transcripts import Claude


def test_an_unlinked_computer_reaches_the_hubs_memory_beside_its_own(machine, hub):
    session = Claude(machine).user("the tortoise stays on this computer")
    machine.sync()
    shim = machine.shim(MMW_ENDPOINT=hub.url, MMW_API_KEY=hub.key).initialize()
    eventually(lambda: "local_search" in shim.tools())
    assert shim.call("remember", content="the heron lives on the hub").startswith("Saved")
    assert "heron lives" in shim.call("search", query="heron")
    assert shim.call("local_search", query="heron").startswith("No hits")
    assert session.id in shim.call("local_search", query="tortoise")
    assert session.id not in shim.call("search", query="tortoise")
    hub.set("--subscription", "grace")
    assert "read-only during the grace period" in shim.call("remember", content="more", is_error=True)
    hub.kill()
    assert shim.call("search", query="heron", is_error=True).startswith("MMW server unreachable: ")
    hub.start()
    assert "heron lives" in shim.call("search", query="heron")


def test_another_account_of_the_linked_hub_sees_no_local_memory(machine, hub):
    machine.login(hub)
    machine.ctl("remember", "the tortoise is private")
    machine.sync()
    shim = machine.shim(MMW_ENDPOINT=hub.url, MMW_API_KEY=hub.add_key("other"))
    assert shim.call("search", query="tortoise").startswith("No hits")
    assert not [name for name in shim.tools() if name.startswith("local_")]
