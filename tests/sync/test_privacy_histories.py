"""Through any history: nothing left out is at the hub, all that was forgotten is gone, and nothing else is.

Every message and note is one word that is said once, so a copy is judged by the words that it holds.
"""

import contextlib
import os
import re
import shutil
import sqlite3
import time
from dataclasses import dataclass, field
from itertools import count

import anyio
import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from mmwd import clock
from mmwd.capture import exclusion
from mmwd.capture.projects import locate
from mmwd.capture.unread import forget_unread
from mmwd.memory.erasure import driver, forgetting
from mmwd.memory.store.entries import Note
from mmwd.memory.store.model import pulled_from
from mmwd.memory.store.notes import Draft, Notes, Provenance
from mmwd.memory.store.projects.areas import area_of_folder
from mmwd.sync import linking
from tests.rig.transcripts import Claude
from tests.sync.world import World

pytestmark = pytest.mark.both_databases

who, projects, picks = st.integers(0, 2), st.sampled_from(["shop", "diary"]), st.integers(0, 50)
faults = st.lists(st.sampled_from([None, None, "cut", "lost_ack", "repeat"]), max_size=4)
real_now = clock.now


@dataclass
class Work:
    """A session, or with no transcript a note."""

    who: int
    project: str
    transcript: Claude | None
    words: set = field(default_factory=set)
    copied: set = field(default_factory=set)
    is_marked: bool = True
    is_old: bool = False
    is_forgotten: bool = False


def words_in(store):
    archive = store.archive
    texts = [b"".join(archive.chunks(archive.path(each))).decode() for each in archive.branches()]
    return set(re.findall(r"word\d+", " ".join([*texts, *(note.text for note in store.ledger.of_kind(Note))])))


class Privacy(World, RuleBasedStateMachine):
    ahead = 0  # Of the clock of whoever is acting.

    def __init__(self):
        Privacy.ahead = 0
        super().__init__()
        self.devices[2].has_consent = True
        self.numbers, self.works, self.backups = count(), [], {}
        self.folders, self.remotes, self.left_out = {}, {}, {}  # By device and project.
        self.private, self.gone, self.may_go, self.ruled = set(), set(), set(), set()

    def at_hub(self, work, *arguments):
        ahead, Privacy.ahead = Privacy.ahead, 0
        try:
            return super().at_hub(work, *arguments)
        finally:
            Privacy.ahead = ahead

    def acting(self, number):
        time.sleep(0.002)  # Times are whole milliseconds.
        Privacy.ahead = self.devices[number].clock_ahead
        return self.devices[number]

    def checkout(self, number, project):
        """Cloned afresh if it was removed."""
        if (number, project) not in self.folders:
            self.folders[number, project] = folder = self.devices[number].home / f"{project}{next(self.numbers)}"
            (folder / ".git").mkdir(parents=True)
            self.set_remote(number, project, self.remotes.get((number, project), project))
        return self.folders[number, project]

    def set_remote(self, number, project, name):
        self.remotes[number, project] = name
        (self.folders[number, project] / ".git/config").write_text(f'[remote "origin"]\nurl = git@example.com:{name}\n')

    def new_word(self, work):
        work.words.add(word := f"word{next(self.numbers)}")
        if (work.who, work.project) in self.left_out:
            self.private.add(word)
        if work.is_forgotten:
            self.gone.add(word)
        return word

    def pick(self, number, has_transcript=True):
        among = [each for each in self.works if bool(each.transcript) == has_transcript]
        return among[number % len(among)] if among else None

    @rule(who=who, project=projects, is_old=st.booleans())
    def begin(self, who, project, is_old):
        device = self.acting(who)
        transcript = Claude(device, self.checkout(who, project), days_ago=100 * is_old)
        self.works.append(work := Work(who, project, transcript, is_old=is_old))
        transcript.user(self.new_word(work)).assistant(self.new_word(work))
        if is_old and project in self.ruled:  # Its lines are older than a rule that may be on its way.
            self.may_go |= work.words
        device.capture()

    @rule(number=picks)
    def go_on(self, number):
        if work := self.pick(number):
            device, work.transcript.days_ago, work.is_old = self.acting(work.who), 0, False
            work.transcript.user(self.new_word(work))
            device.capture()

    @rule(number=picks, is_marked=st.booleans())
    def fork(self, number, is_marked):
        if (
            (parent := self.pick(number))
            and self.folders.get((parent.who, parent.project))
            and str(self.folders[parent.who, parent.project]) == parent.transcript.cwd
        ):
            device, source = self.acting(parent.who), parent.transcript
            work = Work(
                parent.who, parent.project, Claude(device, source.cwd), set(), parent.words | parent.copied, is_marked
            )
            self.works.append(work)
            self.gone -= set() if is_marked else work.copied
            work.transcript.copy_of(source, is_marked=is_marked).user(self.new_word(work))
            device.capture()

    @rule(who=who, project=projects)
    def remember(self, who, project):
        device, work = self.acting(who), Work(who, project, None)
        by = Provenance(device.identity.id, folder=locate(str(self.checkout(who, project)), device.identity.id))
        work.note = Notes(device.store).remember(Draft(content=self.new_word(work)), by).id
        self.works.append(work)
        if (
            device.clock_ahead < 0 and project in self.ruled
        ):  # It may be taken for older than a rule that is on its way.
            self.may_go |= work.words

    @rule(who=who, project=projects)
    def rename(self, who, project):
        folder = self.checkout(who, project)
        self.folders[who, project] = folder.rename(folder.with_name(f"moved{next(self.numbers)}"))

    @rule(who=who, project=projects)
    def change_remote(self, who, project):
        self.checkout(who, project)
        self.begin(who, project, False)  # The checkout is seen under both names.
        self.set_remote(who, project, f"new/{project}")
        self.acting(who).capture()

    @rule(who=who, project=projects)
    def remove_folder(self, who, project):
        if folder := self.folders.pop((who, project), None):
            shutil.rmtree(folder)

    @rule(who=who, project=projects, how=st.sampled_from(["local", "excluded"]), by_file=st.booleans())
    def leave_out(self, who, project, how, by_file):
        device, folder = self.acting(who), self.checkout(who, project)
        if (who, project) in self.left_out:
            return
        elsewhere = set().union(
            words_in(self.hub_store), *(words_in(each.store) for each in self.devices if each is not device)
        )
        own = [each for each in self.works if (each.who, each.project) == (who, project)]
        self.private |= {word for each in own for word in each.words} - elsewhere - self.ever_uploaded
        self.left_out[who, project] = how
        if by_file:
            (folder / ".mmwignore").write_text(how)
            exclusion.Exclusions(device.state.exclusions, device.store).look_for_files([locate(str(folder), "")])
        else:
            exclusion.leave_out(device.state.exclusions, str(folder), exclusion.verdict_on(str(folder), how))
        self.tell(device)

    def tell(self, device):
        device.faults = []
        anyio.run(linking.tell, device.state, device.link, device)

    @rule(who=who, days=st.sampled_from([-400, 0, 400]))
    def set_clock(self, who, days):
        self.devices[who].clock_ahead = days * clock.DAY

    @rule(who=who, faults=faults)
    def sync(self, who, faults):
        self.acting(who).sync(faults)

    def expect_gone(self, words):
        """An unmarked fork keeps what it cannot be shown to have copied."""
        unclear = {word for each in self.works if not each.is_marked for word in each.copied}
        self.gone |= words - unclear
        self.may_go |= words

    @rule(who=who, number=picks, is_note=st.booleans())
    def forget_one(self, who, number, is_note):
        device, work = self.acting(who), self.pick(number, not is_note)
        if (
            work
            and work.words & words_in(device.store)
            and (is_note or device.store.archive.session("claude", work.transcript.id))
        ):
            driver.finish(device.memory)
            self.order(device, forgetting.by_ids(device.memory, [work.note if is_note else work.transcript.id], ""))
            work.is_forgotten = True
            self.expect_gone(work.words)

    def order(self, device, doomed):
        forgetting.forget(device.store, doomed, pulled_from(self.account))
        forget_unread(device.store, doomed.rule)
        device.erase()

    @precondition(lambda self: len(self.works) > 1)
    @rule(who=who, project=st.none() | projects)
    def forget_by_rule(self, who, project):
        """By project, or else all that ended over a month ago."""
        device = self.acting(who)
        area = (
            area_of_folder(locate(str(self.checkout(who, project)), device.identity.id), on_any_device=False)
            if project
            else frozenset()
        )
        before = "" if project else clock.to_iso(real_now() - 30 * clock.DAY)
        held = words_in(device.store)
        doomed = forgetting.by_rule(device.store, forgetting.new_rule(device.identity.id, area, before))
        named = {each.session for each in doomed.all_sessions} | {each.id for each in doomed.notes}
        for work in self.works:
            is_meant = work.project == project if project else work.is_old
            is_named = (work.transcript.id if work.transcript else work.note) in named
            is_held = (
                device.store.archive.session("claude", work.transcript.id) if work.transcript else work.words & held
            )
            is_own = work.who == who and is_held
            assert is_named or not (is_meant and is_own), "the preview leaves out what is meant"
            # By date, a copy that lacks a session's later lines takes it for old. The one that has them keeps it all.
            assert is_meant or not is_named or (not project and work.who != who), "the preview names what is not meant"
            if is_meant or is_named:
                self.may_go |= work.words if is_meant else set()
            if is_meant and is_named and (work.who == who or (work.who, work.project) not in self.left_out):
                self.expect_gone(work.words & held)
        self.order(device, doomed)
        self.ruled.add(project)
        if not project:
            self.converge()  # Or an old session that goes on meanwhile would rightly stay.

    @rule()
    def back_up_hub(self):
        self.save_hub()

    @rule()
    def restore_hub(self):
        self.put_hub_back()
        for device in self.devices:
            self.tell(device)

    @rule(who=who)
    def back_up_device(self, who):
        device = self.acting(who)
        device.sync()
        self.backups[who] = saved = device.home / f"backup{next(self.numbers)}", dict(self.left_out)
        shutil.copytree(device.state.root, saved[0], ignore=shutil.ignore_patterns("archive.db*"))
        with contextlib.closing(sqlite3.connect(device.state.archive)) as archive:
            archive.execute("VACUUM INTO ?", [str(saved[0] / "archive.db")])

    @precondition(lambda self: self.backups)
    @rule(number=picks)
    def restore_device(self, number):
        """It syncs before anyone looks. The person then leaves out again what is missing, and consents."""
        who = sorted(self.backups)[number % len(self.backups)]
        self.converge()
        device, (saved, then) = self.acting(who), self.backups.pop(who)
        lost = {key: how for key, how in self.left_out.items() if key[0] == who and key not in then}
        verdicts = device.state.exclusions.read_bytes() if lost else b""
        self.may_go |= {
            word
            for each in self.works
            if each.who == who and (who, each.project) in self.left_out
            for word in each.words
        }
        device.store.db.close()
        shutil.rmtree(device.state.root)
        saved.rename(device.state.root)
        device.open()
        device.capture()
        device.sync()
        assert device.has_consent != bool(lost)
        self.nothing_left_out_is_at_the_hub()
        if lost:
            device.state.exclusions.write_bytes(verdicts)
            device.has_consent = True
            self.gone -= {word for each in self.works if (each.who, each.project) in lost for word in each.words}

    ever_uploaded = frozenset()

    @invariant()
    def nothing_left_out_is_at_the_hub(self):
        held = words_in(self.hub_store)
        self.ever_uploaded |= held
        assert not held & self.private

    def converge(self):
        for number in [0, 1, 2] * 3:
            self.acting(number).sync()

    def teardown(self):
        try:
            self.converge()
            self.nothing_left_out_is_at_the_hub()
            everywhere = [words_in(each) for each in (self.hub_store, *(device.store for device in self.devices))]
            assert [held & self.gone for held in everywhere] == [set()] * 4
            for work in self.works:
                how = self.left_out.get((work.who, work.project))
                kept = work.words - self.may_go - self.gone
                if how == "excluded" and work.transcript:
                    kept -= self.private
                for held in [everywhere[1 + work.who]] if how else everywhere:
                    assert kept <= held
        finally:
            self.close()


def test_any_history_keeps_what_is_private_and_erases_what_was_named(new_database, monkeypatch):
    def new_world():
        monkeypatch.setenv("MMW_HUB_DATABASE_URL", new_database())
        return Privacy()

    monkeypatch.setattr(clock, "now", lambda: real_now() + Privacy.ahead)
    examples = int(os.environ.get("MMWD_TEST_HISTORIES", 3 if new_database() else 15))
    limits = settings(
        max_examples=examples, stateful_step_count=30, suppress_health_check=list(HealthCheck), phases=[Phase.generate]
    )
    run_state_machine_as_test(new_world, settings=limits)
