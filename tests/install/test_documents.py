"""Editing other programs' settings."""

import json
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmwd.errors import MmwdError
from mmwd.install import jsonc
from mmwd.install.document import Document
from tests.install.support import write

ENTRY = {"command": '/home/я/my "tools"/mmw-agent', "env": {"A": "b"}}
GAPS = st.sampled_from(["", " ", "\n", "\n\t", ' /* }, " */ ', ' // it\'s "a", }\n'])
WORDS = st.text('ab/*",}\\я\u2028', max_size=5)


@st.composite
def objects(draw, depth=2):
    """A text with comments anywhere, and what it means."""
    meaning, members = {}, []
    for key in draw(st.lists(WORDS, unique=True, max_size=3)):
        plain = st.one_of(WORDS, st.integers(), st.lists(WORDS)).map(lambda value: (json.dumps(value), value))
        text, meaning[key] = draw(st.one_of(plain, objects(depth - 1)) if depth else plain)
        members.append(f"{draw(GAPS)}{json.dumps(key)}{draw(GAPS)}:{draw(GAPS)}{text}{draw(GAPS)}")
    comma = draw(st.sampled_from(["", ","])) if members else ""
    return "{" + ",".join(members) + comma + draw(GAPS) + "}", meaning


@given(objects())
def test_json_edits_change_one_member_and_keep_every_comment(sample):
    text, meaning = sample
    assert jsonc.load(text) == meaning
    added = jsonc.put(text, ("mmwd",), ENTRY)
    assert jsonc.load(added) == meaning | {"mmwd": ENTRY}
    undone = jsonc.remove(added, ("mmwd",))
    assert ("".join(undone.split()), jsonc.load(undone)) == ("".join(text.split()), meaning)
    for key in meaning:
        assert jsonc.load(jsonc.remove(text, (key,))) == {name: meaning[name] for name in meaning if name != key}


@pytest.mark.parametrize("dress", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n"), str.rstrip])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", '// Top.\n{\n  "servers": {\n    "x": 1, // One.\n  },\n}\n'),
        ("a.json", '{"servers":{"x":1}}\n'),
        ("a.toml", '[servers.x]\ncommand = "x"\n\n[z]\na = [\n  [1],\n]\n# Last.\n'),
        ("a.toml", 'servers.x.command = "x"\n'),
        ("a.toml", '[servers]\nx = { command = "x" }\n'),
    ],
)
def test_adding_and_removing_gives_the_same_bytes_back(tmp_path, name, text, dress):
    path = write(tmp_path / name, dress(text))
    document = Document(path)
    document.put(("servers", "mmwd"), ENTRY)
    document.save()
    document = Document(path)
    assert document.get("servers", "mmwd") == ENTRY
    document.remove("servers", "mmwd")
    document.save()
    assert path.read_bytes().decode() == dress(text)


@pytest.mark.parametrize(
    "text",
    [
        '[servers."mmwd"]\ncommand = "old"\n[servers.mmwd.env]\nA = "c"\n\n# About x.\n[servers.x]\ncommand = "x"\n',
        '# About x.\nservers = { x = { command = "x" }, mmwd = { command = "old" } }\n',
        '[servers]\nmmwd.command = "old"\n# About x.\nx.command = "x"\n',
    ],
)
def test_an_entry_is_replaced_and_removed_however_toml_spells_it(tmp_path, text):
    document = Document(write(tmp_path / "a.toml", text))
    document.put(("servers", "mmwd"), ENTRY)
    document.save()
    assert tomllib.loads(document.path.read_text()) == {"servers": {"x": {"command": "x"}, "mmwd": ENTRY}}
    document = Document(write(document.path, text))
    document.remove("servers", "mmwd")
    document.save()
    assert tomllib.loads(document.path.read_text()) == {"servers": {"x": {"command": "x"}}}
    assert "# About x." in document.path.read_text()


def test_an_edit_that_would_change_more_is_refused(tmp_path):
    document = Document(write(tmp_path / "a.toml", 'prompt = """\n[servers.mmwd]\nkeep\n[me]\n"""\n'))
    with pytest.raises(MmwdError, match="without changing more"):
        document.put(("servers", "mmwd"), ENTRY)


@pytest.mark.parametrize("text", ["[" * 100_000, "/* " * 300_000, '"\\' * 300_000, "{} /* open", '{"a" 1}'], ids=len)
def test_broken_json_is_named(tmp_path, text):
    with pytest.raises(MmwdError, match=r"Cannot read .*a\.json"):
        Document(write(tmp_path / "a.json", text))
