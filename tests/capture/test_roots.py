"""Where sessions are looked for."""

import pytest

from mmwd.capture.roots import Root, find_roots
from mmwd.errors import MmwdError
from mmwd.settings import load_config
from tests.rig.transcripts import OpenCode


def config(tmp_path, text):
    (tmp_path / "config.toml").write_text(text)
    return load_config(tmp_path / "config.toml")


def test_one_root_needs_no_list(tmp_path):
    given = config(tmp_path, '\ufeff[Roots]\r\nGemini = " /data/gemini "\r\n')
    assert find_roots({}, given)[-1] == Root("gemini", "/data/gemini")


@pytest.mark.parametrize(
    ("text", "fix"),
    [
        ('scope = "all."', "one of: project, all"),
        ('roots.claude = [""]', "not a full path"),
        ('roots.claude = ["work/.claude"]', "not a full path"),
    ],
)
def test_a_bad_setting_is_refused_with_its_fix(tmp_path, text, fix):
    with pytest.raises(MmwdError, match=fix):
        config(tmp_path, text)


def test_opencode_db_names_a_database_among_other_things(machines, tmp_path):
    database = tmp_path / "data/mine.db"
    machine = machines("laptop")
    session = OpenCode(machine, path=database).user("heron")
    OpenCode(machine, path=tmp_path / "data/deeper/opencode.db").user("heron")
    [root, *_] = find_roots({"OPENCODE_DB": str(database)}, config(tmp_path, ""))
    machine.state.mkdir(mode=0o700)
    config(machine.state, f'roots.{root.client} = "{root.folder}"')
    machine.sync()
    assert machine.found_in("heron") == [session.id]
