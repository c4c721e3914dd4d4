"""No transcript leaves without a person's consent for that account, client and folder."""

import pytest

from tests.rig.machine import copy_tree, eventually, traces
from tests.rig.transcripts import Claude, Codex


def devices(machine):
    return {each["name"]: each for each in machine.json("devices")["devices"]}


def test_consent_needs_a_terminal_sessions_and_a_typed_yes(machine, hub):
    machine.login(hub)
    for program in ("mmwctl", "mmw-agent"):
        refused = machine.run(program, "consent", stdin=b"yes\n")
        assert refused.returncode == 1
        assert "Consent must be given by a person in an interactive terminal" in refused.stderr
    code, shown = machine.in_terminal("mmwctl", "consent")
    assert (code, "No Claude Code or Codex sessions found on this computer" in shown) == (1, True)
    assert str(machine.home / ".codex/sessions") in shown
    Claude(machine).user("hello")
    code, shown = machine.in_terminal("mmwctl", "consent", typed="y\n")
    assert code == 1
    assert all(part in shown for part in ("Claude Code: 1 session", str(machine.project()), "bytes", "Devices"))
    assert (machine.sync()["last_cycle"]["state"], hub.used_bytes()) == ("consent_required", 0)


def test_login_asks_for_what_the_variables_do_not_give(machine, hub):
    code, shown = machine.in_terminal("mmwctl", "login", typed=f"{hub.url}\n{hub.key}\n Notes \n")
    assert (code, hub.key in shown, "Downloading: notes" in shown) == (0, False, True)
    assert (machine.state / "link.json").stat().st_mode & 0o777 == 0o600


def test_a_client_first_used_later_waits_for_consent(machine, hub):
    Claude(machine).user("hello")
    machine.join(hub)
    Codex(machine).user("newcomer")
    status = machine.sync()
    assert (status["last_cycle"]["state"], status["held_back"]) == ("ok", {"consent": 1})
    assert status["not_covered_by_consent"] == [{"client": "codex", "folder": str(machine.home / ".codex")}]
    assert traces(hub.data, "newcomer") == []
    machine.consent()
    eventually(lambda: traces(hub.data, "newcomer"))


def test_another_sessions_home_needs_its_own_consent(machines, hub):
    machine, other = machines("laptop"), machines("elsewhere")
    Claude(machine).user("hello")
    machine.join(hub)
    Claude(other).user("stranger")
    cycle = machine.sync(MMW_SESSIONS_HOME=str(other.home))["last_cycle"]
    assert (cycle["state"], str(other.home / ".claude") in cycle["folders"]) == ("consent_required", True)
    assert traces(hub.data, "stranger") == []


def test_nothing_crosses_from_one_account_to_another(machines, hub):
    laptop, desktop = machines("laptop"), machines("desktop")
    Claude(desktop).user("pulledword")
    desktop.ctl("remember", "pullednote")
    desktop.join(hub)
    own = Claude(laptop).user("ownword")
    laptop.join(hub)
    laptop.ctl("forget", "--before", "2021-01-01", "--yes")

    work, colleague = hub.add_key("work"), machines("colleague")
    old = Claude(colleague, days_ago=4000).user("older than the rule")
    colleague.join(hub, key=work)
    laptop.login(hub, key=work)
    assert laptop.sync()["last_cycle"]["state"] == "consent_required"
    laptop.consent()
    assert laptop.sync()["held_back"] == {"other_account": 1}
    colleague.sync()
    assert colleague.sessions().keys() == {own.id, old.id}
    assert colleague.json("notes")["notes"] == []


def test_the_stored_key_goes_to_the_stored_endpoint_only(machine, hub, proxy):
    machine.login(hub)
    assert "MMW_API_KEY is not set" in machine.ctl("status", code=1, MMW_ENDPOINT=proxy.url).stderr
    assert not proxy.calls


def test_revoke_works_offline_and_the_hub_hears_later(machine, hub):
    session = Claude(machine).user("hello")
    machine.join(hub)
    assert devices(machine)["laptop"]["uploads"]
    hub.kill()
    said = machine.ctl("revoke").stdout
    assert "Local consent removed; server not notified" in said
    assert "mmwctl forget" in said
    session.user("afterwards")
    hub.start()
    assert machine.sync()["last_cycle"]["state"] == "consent_required"
    assert (devices(machine)["laptop"]["uploads"], traces(hub.data, "afterwards")) == (False, [])


def test_logout_removes_the_key_and_keeps_the_copy(machines, hub):
    laptop, desktop = machines("laptop"), machines("desktop")
    session = Claude(laptop).user("hello")
    laptop.join(hub)
    desktop.login(hub)
    laptop.ctl("logout")
    session.user("afterwards")
    assert laptop.sync()["last_cycle"]["state"] == "idle"
    assert (traces(laptop.state, hub.key), traces(hub.data, "afterwards")) == ([], [])
    assert (laptop.found_in("hello"), list(devices(desktop))) == ([session.id], ["desktop"])


def test_a_revoked_device_is_cut_off(machines, hub):
    laptop, lost = machines("laptop"), machines("lost")
    session = Claude(laptop).user("hello")
    laptop.join(hub)
    lost.login(hub)
    lost.sync()
    laptop.ctl("devices", "revoke", "LOST")
    laptop.ctl("devices", "rename", "travel")
    session.user("afterwards")
    laptop.sync()
    assert "this device was revoked" in lost.sync(code=1)["last_cycle"]["error"]
    assert not lost.hits("afterwards")
    assert {name: each["revoked"] for name, each in devices(laptop).items()} == {"travel": False, "lost": True}


def test_a_copied_state_folder_is_a_new_device_without_consent(machines, hub):
    laptop, clone = machines("laptop"), machines("clone")
    session = Claude(laptop).user("shared start")
    laptop.join(hub)
    laptop.ctl("stop")
    (laptop.state / "mmwd.sock").unlink()
    copy_tree(laptop.home, clone.home)
    twin = Claude(clone, session.cwd, session.id).user("on the clone")
    session.user("on the laptop")
    assert clone.sync()["last_cycle"]["state"] == "consent_required"
    assert traces(hub.data, "on the clone") == []
    clone.consent()
    for each in (clone, laptop, clone):
        each.sync()
    assert laptop.versions(session.id) == clone.versions(session.id) == sorted([session.bytes(), twin.bytes()])
    assert len(laptop.hits("shared start")) == 1


@pytest.mark.parametrize("how", ["command", "file"])
def test_an_excluded_project_is_not_kept_and_a_local_one_not_uploaded(machine, hub, how):
    secret, private = machine.project("secret"), machine.project("private")
    if how == "command":
        machine.ctl("exclude", secret)
        machine.ctl("exclude", "--local", private)
    else:
        (secret / ".mmwignore").write_text("")
        (private / ".mmwignore").write_bytes(b"\xef\xbb\xbf# mine\r\n\r\n  LOCAL \r\n")
    wanderer = Claude(machine).user("wanderword")
    wanderer.agent(machine).user("agentword")
    wanderer.cwd = str(secret / "deep")
    wanderer.user("went in")
    Codex(machine, secret).user("secretword")
    local, plain = (
        Claude(machine, private).user("localword"),
        Claude(machine, machine.project("secret-not")).user("plainword"),
    )
    machine.join(hub)
    assert [traces(machine.state, word) for word in ("wanderword", "agentword", "secretword")] == [[], [], []]
    assert (machine.sessions().keys(), hub.used_bytes()) == ({local.id, plain.id}, len(plain.bytes()))
    (secret / ".mmwignore").unlink(missing_ok=True)
    machine.ctl("exclude", "--undo", secret)
    machine.sync()
    assert all(traces(hub.data, word) for word in ("wanderword", "agentword", "secretword"))


def test_excluding_later_stops_a_session_that_goes_on(machine, hub):
    session = Claude(machine).user("hello")
    machine.join(hub)
    assert "mmwctl forget" in machine.ctl("exclude", machine.project()).stdout
    session.user("afterwards")
    machine.sync()
    assert traces(hub.data, "afterwards") == traces(machine.state, "afterwards") == []


def test_a_session_of_no_known_folder_stays_here_once_any_project_is_left_out(machine, hub):
    Claude(machine, machine.project("diary")).user("hello")
    (machine.project("diary") / ".mmwignore").write_text("local")
    Claude(machine).write({"type": "user", "message": {"content": "homeless"}})
    assert machine.join(hub)["held_back"] == {"excluded": 2}
    assert (len(machine.hits("homeless")), hub.used_bytes()) == (1, 0)
