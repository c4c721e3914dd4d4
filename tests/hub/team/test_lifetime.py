"""What becomes of a share: as projects change, as people come and go, and through backups and damage."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from zipfile import ZipFile

import pytest

from mmwd.hub.accounts import audit, export_delete
from mmwd.hub.db.storage import Storage
from mmwd.memory.store.entries import Regrouping
from mmwd.memory.store.model import Checkout
from mmwd.memory.store.projects.extent import Extent
from mmwd.memory.store.projects.grouping import Projects, sighting_of
from tests.hub.team.company import Member, folder, storage_of, turn
from tests.rig import damage

SHOP, BILLING = folder("shop", 1), folder("billing", 2)


def test_a_share_follows_its_remote_and_its_folder_but_no_merge_and_no_new_remote():
    shop, private = SHOP.checkout, BILLING.checkout
    before = Projects([sighting_of(shop), sighting_of(private)], [])
    extent = Extent.of(before, before.of(shop))
    followed = [
        Checkout("d2", "/src/shop", shop.remote, 7, True),
        Checkout("d1", "/work/renamed", shop.remote, shop.identity, True),
        Checkout("d1", "/work/shop/gone"),
        pointed := Checkout("d1", private.root, shop.remote, private.identity, True),
    ]
    forked = Checkout("d1", shop.root, "github.com/ann/fork", shop.identity, True)
    sightings = list(map(sighting_of, [shop, private, forked, *followed]))
    merged = Projects(sightings, [Regrouping("a", "merge", 1, (shop.id, private.id))])
    assert extent.covered(merged) - {followed[2].id} == {each.id for each in (shop, *followed[:2], pointed)}
    split = Projects(sightings, [Regrouping("a", "split", 1, (shop.id,), "/src/shop")])
    assert followed[0].id not in extent.covered(split)


def finds(reader, word):
    return word in reader.client.text("search", query=word)


def test_a_large_team_is_searched_from_all_sides_at_once(hub):
    with storage_of(hub) as storage:
        people = [Member(hub, storage, f"m{number}", "acme") for number in range(13)]
        for number, member in enumerate(people):
            member.session(f"s{number}", [SHOP], turn(f"s{number}", SHOP, f"The cache of heron{number} is cold."))
            member.share(SHOP)

        def ask(number):
            other = (number + 1) % len(people)
            found = people[number].client.text("search", query=f"is the cache of heron{other} cold")
            return re.search(r"by colleague m(\d+)|m\d+\.\d+", found)[1] == str(other)

        with ThreadPoolExecutor(len(people)) as threads:
            assert all(threads.map(ask, range(len(people))))
        storage.change_account("m1", access_until=1)
        storage.change_account("m2", subscription="suspended")
        for org in (None, "acme"):
            storage.change_account("m3", org=org)
        assert [finds(people[0], f"heron{number} ") for number in range(1, 5)] == [False, False, False, True]


def test_a_limited_key_saves_into_its_project_and_opens_nothing_else(hub, machine):
    with storage_of(hub) as storage:
        ann, ci = (Member(hub, storage, name, "acme") for name in ("ann", "ci"))
    for place in (SHOP, BILLING):
        ann.note(f"The walrus of {place.path}.", place)
        ann.share(place, sessions=False)
    key = hub.add_key("ci", "--project", "Shop")
    assert json.loads(hub.admin("key", "list", "ci", "--json"))["keys"][1]["projects"] == ["github.com/acme/shop"]
    shim = machine.shim(MMW_ENDPOINT=hub.url, MMW_API_KEY=key).initialize()
    shim.call("remember", content="The walrus build is flaky.")
    found = shim.call("search", query="walrus")
    assert ("/work/shop" in found, "flaky" in found, "billing" in found) == (True, True, False)
    assert "flaky" in ci.client.text("search", query="walrus", project="shop")
    refused = machine.ctl("login", code=1, MMW_ENDPOINT=hub.url, MMW_API_KEY=key)
    assert "limited to projects" in refused.stderr


@pytest.mark.both_databases
def test_no_restore_brings_back_a_share_that_was_undone_or_a_session_that_was_held(hub, tmp_path):
    with storage_of(hub) as storage:
        ann, bob = (Member(hub, storage, name, "acme") for name in ("ann", "bob"))
    ann.note("narwhal", BILLING)
    for word in ("heron", "pelican"):
        ann.session(word, [SHOP], turn(word, SHOP, word))
    ann.share(SHOP)
    ann.share(BILLING)
    hub.admin("backup", tmp_path / "backup.db")
    assert ann.undo("billing") == ["github.com/acme/billing"]
    ann.share(SHOP, hold=["pelican"])

    def restored():
        hub.admin("restore", "--yes", tmp_path / "backup.db")
        hub.start()
        found = [word for word in ("narwhal", "heron", "pelican") if finds(bob, word)]
        hub.kill()
        return found

    hub.kill()
    assert restored() == ["heron"]
    hub.wipe()
    assert restored() == []


def test_shares_outlast_a_repair_are_exported_and_go_with_their_account(hub, tmp_path):
    with storage_of(hub) as storage:
        ann, bob = (Member(hub, storage, name, "acme") for name in ("ann", "bob"))
    for word in ("heron", "pelican"):
        ann.session(f"{word}-session", [SHOP], turn(f"{word}-session", SHOP, word))
    ann.note("narwhal", BILLING)
    ann.share(BILLING)
    ann.share(SHOP, hold=["pelican-session"])
    ann.undo("billing")
    hub.kill()
    damage.settle(hub.data / "hub.db")
    damage.zero(hub.data / "hub.db", 0)
    hub.start()
    assert [word for word in ("narwhal", "heron", "pelican") if finds(bob, word)] == ["heron"]
    with storage_of(hub) as storage:
        export_delete.export(storage, "ann", None, tmp_path / "ann.zip")
        with ZipFile(tmp_path / "ann.zip") as bundle:
            about = json.loads(bundle.read("account.json"))
        assert (len(about["sharing"]["shares"]), about["sharing"]["held"]) == (1, ["pelican-session"])
        assert [each["actor"] for each in about["audit"] if each["action"] == "read"] == ["bob"]
        export_delete.delete(storage, "ann", None)
        assert not finds(bob, "heron")
        assert storage.db.rows("SELECT * FROM shares") == []
        assert "shop" not in str(storage.audit.latest("ann", 100))


def test_reads_are_recorded_once_and_push_no_other_event_out(tmp_path, cleanup, monkeypatch):
    storage = Storage(tmp_path / "hub")
    cleanup.callback(storage.db.close)
    storage.audit.record("ann", "shared")
    for number in [*range(5), *range(5)]:
        storage.audit.record_reads("bob", "k-1", "read", [("ann", "shop", f"s{number}")])
    assert len(storage.audit.latest("ann", 100)) == 6
    monkeypatch.setattr(audit, "KEPT_PER_ACCOUNT", 2)
    storage.audit.drop_old()
    assert [each["action"] for each in storage.audit.latest("ann", 100)] == ["shared", "read", "read"]
