"""What is read from a command's text, and from its output."""

import pytest

from mmwd.clients.work import shell
from mmwd.clients.work.patches import edits_in_patch, spans_in
from tests.fuzz.mutation import time_limit

PATCH = """*** Begin Patch
*** Update File: a.py
*** Move to: b.py
@@
 x
-old
+new
*** Add File: c.py
+made
*** End Patch"""


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (
            "cat > src/a.py <<'EOF'\nif a > b.c:\n    rm x.py\nEOF\necho done >> notes.md",
            {"src/a.py": "written", "notes.md": "edited"},
        ),
        ("cd web && sed -i '' 's/a>b.c/d/' a.ts \"my file.ts\"", {"web/a.ts": "edited", "web/my file.ts": "edited"}),
        ("git mv a.py b.py; rm -f c.py; rm -rf build", {"a.py": "deleted", "b.py": "written", "c.py": "deleted"}),
        ("make 2>&1 | tee out.txt >/dev/null", {"out.txt": "written"}),
        (f"mkdir x && apply_patch <<'P'\n{PATCH}\nP", {"a.py": "deleted", "b.py": "edited", "c.py": "written"}),
        ("echo 'a > b.py'; python -c \"print(1 > x.y)\" # > c.py", {}),
        ("cd $DIR && echo a > b.py; echo a > $OUT.py; rm *.pyc; cat < a.py", {}),
    ],
)
def test_only_certain_changes_to_files_count(command, expected):
    assert {each.path: each.kind for each in shell.edits_by(command)} == expected


@pytest.mark.parametrize(
    ("command", "output", "expected"),
    [
        (
            "git -C shop commit -m One",
            "[main (root-commit) 9f2c41d] One\n 1 file changed",
            [("9f2c41d", "One", "main")],
        ),
        ("git cherry-pick abc", "[detached HEAD 9f2c41d] One", [("9f2c41d", "One", "detached HEAD")]),
        (
            "git commit -qm 'Round it' && git log --oneline",
            "9f2c41d (HEAD -> main) Round it\n1234567 Older",
            [("9f2c41d", "Round it", "")],
        ),
        ("git merge main && git log --oneline", "9f2c41d Somebody else's", []),
        ("cat old.log", "[main 9f2c41d] One", []),
    ],
)
def test_a_commit_needs_the_command_that_makes_one(command, output, expected):
    assert shell.commits_by(command, output) == expected


def test_a_pull_request_needs_the_command_that_opens_one():
    address = "https://example.com/dev/shop/pull/7"
    assert [shell.pull_requests_by(each, f"{address}\n") for each in ("gh pr create -f", "gh pr view")] == [
        [address],
        [],
    ]


def test_patches_and_diffs_give_their_lines():
    assert [(each.old, each.new) for edit in edits_in_patch(PATCH) for each in edit.replacements] == [
        ("x\nold", "x\nnew"),
        ("", "made"),
    ]
    assert spans_in("--- a\n+++ b\n@@ -3,4 +3,5 @@ f\n a\n-b\n+c\n+d\n e\n-f\n") == [(4, 2, 1), (7, 0, 1)]


@pytest.mark.parametrize("piece", ["> ", "'", "a <<E ", "git ", "cd a;rm b.c;", ">a", "\\", '"\\', "<<E\n"])
def test_a_long_command_is_read_in_linear_time(piece):
    command = f"rm a.py; {piece * (190_000 // len(piece))}"
    with time_limit():
        assert (shell.edits_by(command)[0].path, shell.may_publish(command)) == ("a.py", False)
