"""`mmwctl resume`: the choice, the checkout, the warnings and the start."""

import subprocess

import pytest

from mmwd import clock
from mmwd.handoff.backlog import unsent_lines
from mmwd.sync.wire import Device, Report
from tests.rig.damage import flip_in_frame
from tests.rig.hub import Hub
from tests.rig.machine import Machine, eventually
from tests.rig.transcripts import Claude, Codex, noise

REMOTE = "https://git.example.com/dev/shop.git"


def git(folder, *arguments):
    command = ["git", "-C", folder, "-c", "user.name=Dev", "-c", "user.email=dev@example.com", *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def checkout(machine, name):
    git(folder := machine.project(name), "init", "--initial-branch=main")
    git(folder, "remote", "add", "origin", REMOTE)
    git(folder, "commit", "--allow-empty", "-m", "Begin")
    return folder


@pytest.fixture(scope="module")
def laptop(tmp_path_factory):
    """Its clients only say how they were started. `cart` is a session of the desktop's, on a branch."""
    root = tmp_path_factory.mktemp("resume")
    with Hub(root / "hub") as hub, Machine(root / "desktop") as desktop, Machine(root / "laptop") as laptop:
        laptop.hub, laptop.desktop, laptop.shop = hub.start(), desktop, checkout(laptop, "my shop")
        git(shop := checkout(desktop, "shop"), "switch", "-c", "rounding")
        laptop.tax = Codex(laptop, cwd=laptop.shop, days_ago=1).user("Explain the tax table").assistant("It is flat.")
        laptop.cart = Claude(desktop, cwd=shop).user("Round the cart's totals")
        laptop.cart.tool("git commit -m 'Round'", git(shop, "commit", "--allow-empty", "-m", "Round"))
        laptop.cart.edit("cart.py", "a", "b").assistant("Rounded.")
        Claude(desktop, cwd=desktop.project("blog")).user("Write about walruses").assistant("Written.")
        (laptop.home / "bin").mkdir()
        for name in ("claude", "codex"):
            (laptop.home / "bin" / name).write_text(f'#!/bin/sh\necho "{name} in $PWD: $*"; exit 7\n')
            (laptop.home / "bin" / name).chmod(0o755)
        laptop.env["PATH"] += f":{laptop.home}/bin"
        desktop.join(hub)
        laptop.join(hub)
        yield laptop


def test_it_offers_this_projects_sessions_from_every_machine_and_starts_the_chosen_one(laptop):
    offered = laptop.json("resume", cwd=laptop.shop)["sessions"]
    assert [each["session"] for each in offered] == [laptop.cart.id, laptop.tax.id]
    done = laptop.ctl("resume", cwd=laptop.shop, stdin=b"2\n", code=7)
    assert (f"codex in {laptop.shop}: resume -C {laptop.shop} {laptop.tax.id}" in done.stdout, done.stderr) == (
        True,
        "",
    )
    assert "no terminal" in laptop.ctl("resume", cwd=laptop.shop, code=2).stderr


def test_from_any_folder_it_finds_the_checkout_and_warns_of_what_differs(laptop):
    done = laptop.ctl("resume", laptop.cart.id[:8], code=7)
    assert f"claude in {laptop.shop}: --resume {laptop.cart.id}" in done.stdout
    branch, commits, files = done.stderr.splitlines()
    assert ("rounding" in branch, "main" in branch, "Round" in commits, "cart.py" in files) == (True,) * 4
    git(laptop.shop, "fetch", laptop.desktop.project(), "rounding:rounding")
    git(laptop.shop, "switch", "rounding")
    git(laptop.shop, "commit", "--allow-empty", "--amend", "--no-edit", "--author", "Other <other@example.com>")
    assert laptop.json("resume", laptop.cart.id)["remarks"] == [files]


def test_words_find_it_and_then_also_the_copy_in_which_it_went_on(laptop):
    assert "codex in" in laptop.ctl("resume", "tax", "table", cwd=laptop.shop, code=7).stdout
    made = laptop.json("resume", "tax", "table", "--in", "Claude Code", cwd=laptop.shop)
    assert (made["client"], made["copy_of"]) == ("claude", laptop.tax.id)
    Claude(laptop, cwd=laptop.shop, session=made["session"]).user("And for books?").assistant("None.")
    offered = laptop.json("resume", "tax", "table", cwd=laptop.shop)["sessions"]
    assert [each["session"] for each in offered] == [made["session"], laptop.tax.id]
    assert made["session"] in laptop.ctl("restore", laptop.tax.id).stderr


def test_a_mistake_names_its_fix(laptop):
    assert "codex" in laptop.ctl("resume", "--in", "codecs", code=2).stderr
    assert "those words" in laptop.ctl("resume", "zzyzx", code=1).stderr
    assert "gemini --resume" in laptop.ctl("resume", laptop.tax.id, "--in", "gemini", code=1).stderr
    laptop.desktop.project("blog").rmdir()
    assert "--cwd" in laptop.ctl("resume", "walruses", cwd=laptop.shop, stdin=b"\n", code=7).stderr


def test_it_warns_when_the_other_machine_has_lines_that_it_has_not_uploaded(laptop):
    laptop.hub.set("--max-bytes", str(laptop.hub.used_bytes() + 10))
    laptop.cart.user(noise(5000))
    laptop.desktop.sync(code=None)
    laptop.desktop.sync(code=None)
    eventually(lambda: "that it has not uploaded" in laptop.ctl("resume", laptop.cart.id, code=7).stderr)
    laptop.hub.kill()
    assert "hub does not answer" in laptop.ctl("resume", laptop.cart.id, code=7).stderr


@pytest.mark.parametrize(
    ("minutes", "uploads", "words"), [(0, True, ""), (0, False, "not uploading"), (10, True, "last reached")]
)
def test_a_machine_that_is_out_of_touch_is_named(minutes, uploads, words):
    device = Device(
        "d", "desktop", uploads, clock.to_iso(clock.now() - minutes * 60_000), False, True, "", Report("ok")
    )
    assert (words in unsent_lines(device), bool(unsent_lines(device))) == (True, bool(words))


def test_export_and_restore_say_that_parts_are_damaged(machine):
    hurt, sound = Claude(machine), Claude(machine).user("Hello").assistant("Hi.")
    for number in range(4):
        hurt.user(f"step {number}").assistant(noise(200_000))
    machine.sync()
    machine.ctl("stop")
    hurt.path.unlink()
    with machine.open_database() as db:
        flip_in_frame(db, hurt.id, 1)
    for command in (["export", "--format", "jsonl"], ["export"], ["restore"], ["restore", "--in", "codex"]):
        assert "damaged parts" in machine.ctl(*command, hurt.id).stderr
    assert machine.ctl("export", sound.id).stderr == machine.ctl("restore", sound.id).stderr == ""
