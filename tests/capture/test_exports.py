"""claude.ai's and ChatGPT's data exports, as they are downloaded."""

import json
import zipfile

import pytest

from mmwd.clients import exports
from mmwd.errors import MmwdError
from tests.rig.editors import PLANTED, chatgpt, claude_ai, download
from tests.rig.machine import Machine, traces
from tests.rig.transcripts import github_token, new_id

SECRET = github_token()
each_service = pytest.mark.parametrize("service", [chatgpt, claude_ai])


@pytest.fixture(scope="module")
def laptop(tmp_path_factory):
    with Machine(tmp_path_factory.mktemp("exports")) as machine:
        yield machine


def bring(machine, *parts, name="export.zip", code=0):
    return machine.json("import", download(machine.home / name, *parts), code=code)


def shown(machine, session):
    return [(each["role"], each["text"]) for each in machine.json("show", session)["messages"]]


def test_a_chatgpt_conversation_is_what_the_person_last_saw(laptop):
    def message(role, kind, recipient="all", **content):
        return {"author": {"role": role}, "recipient": recipient, "content": {"content_type": kind, **content}}

    conversation = chatgpt(
        "gpt-1",
        message("user", "user_editable_context", user_profile=PLANTED),
        message("user", "multimodal_text", parts=[{"content_type": "image_asset_pointer"}, f"Sum it, {SECRET}"]),
        message("assistant", "thoughts", thoughts=[{"content": "Ponder."}]),
        message("assistant", "code", "python", text="print(90 + 3)"),
        message("tool", "execution_output", text="93"),
        'Ask \ue200entity\ue202["people","Euler",0]\ue201: 93.\ue200cite\ue202turn0search1\ue201',
    )
    conversation["mapping"]["other"] = {"parent": "root", "message": message("user", "text", parts=["abandoned"])}
    assert bring(laptop, [conversation], [chatgpt("gpt-2", "Hello"), chatgpt("gpt-3")])["sessions"] == 2
    assert shown(laptop, "gpt-1") == [
        ("summary", "Chat"),
        ("user", f"Sum it, {'*' * len(SECRET)}"),
        ("thinking", "Ponder."),
        ("tool_input", "input: print(90 + 3)"),
        ("tool_output", "93"),
        ("assistant", "Ask Euler: 93."),
    ]
    assert traces(laptop.state, PLANTED) == traces(laptop.state, SECRET[4:]) == []


def test_a_claude_conversation_has_its_attachments_and_calls(laptop):
    blocks = [
        {"type": "thinking", "thinking": "Ponder."},
        {"type": "tool_use", "name": "web_search", "input": {"query": "walrus"}},
        {"type": "tool_result", "name": "web_search", "content": [{"type": "knowledge", "title": "Tusks"}]},
        {"type": "text", "text": "It has two."},
    ]
    asked = {"text": "Count them", "attachments": [{"file_name": "a.env", "extracted_content": f"KEY={SECRET}"}]}
    conversation = claude_ai("claude-1", asked, {"content": blocks, "text": "Ponder. It has two."}, title="")
    conversation["chat_messages"].insert(0, {"uuid": "edited", "sender": "human", "text": "abandoned"})
    bring(laptop, [conversation])
    assert shown(laptop, "claude-1") == [
        ("user", "Count them"),
        ("tool_output", f"a.env\nKEY={'*' * len(SECRET)}"),
        ("thinking", "Ponder."),
        ("tool_input", "query: walrus"),
        ("tool_output", "Tusks"),
        ("assistant", "It has two."),
    ]
    assert laptop.found_in("tusks", "--client", "claude.ai") == ["claude-1"]
    assert "Tusks" not in laptop.shim().initialize().call("search", query="tusks")  # It is of no project.
    assert traces(laptop.state, PLANTED) == []


@each_service
def test_exports_in_any_order_keep_each_message_once_and_forgetting_holds(laptop, service):
    grown, edited, gone = new_id(), new_id(), new_id()
    older = [service(grown, f"One {SECRET}", "Two"), service(edited, "A", "B", "C"), service(gone, "narwhal")]
    newer = [
        service(grown, f"One {SECRET}", "Two", "Three", title="Renamed", updated=1_760_000_000),
        service(edited, "A", "B", "Another C", updated=1_760_000_000),
        service(gone, "narwhal", "narwhal again"),
    ]
    assert bring(laptop, older)["sessions"] == 3
    laptop.ctl("forget", gone, "--yes")
    assert bring(laptop, newer)["forgotten"] == 1
    kept = {each: laptop.export(each) for each in (grown, edited)}
    bring(laptop, newer, name="export (1).zip")
    bring(laptop, older)
    assert {each: laptop.export(each) for each in kept} == kept
    sessions = laptop.sessions()
    assert (sessions[grown]["branches"], sessions[grown]["title"]) == (1, "Renamed")
    assert [text[:3] for role, text in shown(laptop, grown) if role != "summary"] == ["One", "Two", "Thr"]
    assert [text for _, text in shown(laptop, edited)] == ["Chat", "A", "B", "Another C"]
    assert traces(laptop.state, "narwhal") == []


def test_an_unpacked_export_is_read_however_it_was_saved(laptop):
    (folder := laptop.home / "unpacked").mkdir()
    text = json.dumps([chatgpt("saved-1", "Half an emoji \ud83d")], indent=2)
    (folder / "conversations.json").write_text(f"\ufeff\n{text}\n", newline="\r\n")
    for path in (folder, folder / "conversations.json"):
        assert laptop.json("import", path)["sessions"] == 1
    assert shown(laptop, "saved-1")[1:] == [("user", "Half an emoji \ufffd")]


def test_a_bad_export_names_the_cause_and_loses_nothing_that_is_whole(laptop):
    report = bring(laptop, [{"messages": []}, chatgpt("../up", "x"), claude_ai("good-1", "Fine"), 7], code=1)
    assert (report["sessions"], ": 3." in str(report["unreadable"])) == (1, True)
    (cut := laptop.home / "cut.json").write_text(json.dumps([chatgpt("good-2", "Fine"), chatgpt("cut", "Lost")])[:-50])
    report = laptop.json("import", cut, code=1)
    assert (report["sessions"], "cut short" in report["unreadable"][str(cut)]) == (1, True)
    (half := laptop.home / "half.zip").write_bytes((laptop.home / "export.zip").read_bytes()[:-40])
    assert "Download it again" in laptop.ctl("import", half, code=1).stderr
    assert "no conversations.json" in laptop.ctl("import", download(laptop.home / "empty.zip"), code=1).stderr


def test_an_export_is_uploaded_only_after_consent_to_it(machine, hub):
    machine.login(hub)
    assert bring(machine, [chatgpt("gpt-1", "The pelican")])["needs_consent"]
    (machine.home / "export.zip").unlink()
    machine.sync(code=None)
    assert traces(hub.data, "pelican") == []
    assert "ChatGPT" in machine.consent()
    machine.sync()
    assert (bool(traces(hub.data, "pelican")), traces(hub.data, PLANTED)) == (True, [])


def test_the_limits_refuse_what_is_past_them(tmp_path, monkeypatch):
    with zipfile.ZipFile(path := tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("data/conversations.json", json.dumps([{"a": "x" * size} for size in (3 << 20, 9 << 20)]))
    monkeypatch.setattr(exports, "MAX_CONVERSATION_CHARACTERS", 5 << 20)
    with exports.open_export(str(path)) as [part]:
        conversations = exports.conversations_in(part)
        assert len(next(conversations)[0]["a"]) == 3 << 20
        with pytest.raises(MmwdError, match="over 5 MB"):
            next(conversations)
    monkeypatch.setattr(exports, "MAX_EXPORT_BYTES", 10**7)
    with pytest.raises(MmwdError, match="An export may hold"), exports.open_export(str(path)):
        pass
