import json

import pytest

from mmwd.masking import RECALL_BEGIN, mark_recalled, mask_text

from .planted import escape as escape_once
from .planted import nest, spelled
from .support import mask, mask_counting

ANSWER = 'He said "ключ" \\ and DB_PASSWORD=hunter42\nsecond line'


def marks(marked):
    return marked.split("\n")[0], marked.split("\n")[-1]


@pytest.mark.parametrize("depth", [1, 2, 3, 4])
def test_everything_between_the_marks_is_blanked_and_not_counted(depth):
    marked = mark_recalled(ANSWER)
    begin, end = marks(marked)
    blank = "*" * len(spelled(f"\n{ANSWER}\n", depth, escape_once).encode())
    masked, counts = mask_counting(nest(f"before {marked} after", depth).encode())
    assert masked.decode() == nest(f"before {begin}{blank}{end} after", depth)
    assert counts == {}


@pytest.mark.parametrize("depth", [1, 2, 3])
@pytest.mark.parametrize("last", ['"', "\\", "a"])
def test_without_its_end_mark_an_answer_is_blanked_to_the_end_of_its_string(depth, last):
    begin, _ = marks(mark_recalled(""))
    cut = f"\n{ANSWER}{last}"
    masked = mask(nest(begin + cut, depth).encode())
    assert masked.decode() == nest(begin + "*" * len(spelled(cut, depth, escape_once).encode()), depth)
    assert mask(masked) == masked


@pytest.mark.parametrize("depth", [1, 2, 3])
@pytest.mark.parametrize("first", ['"', "\\", "a"])
def test_without_its_begin_mark_an_answer_is_blanked_from_the_start_of_its_string(depth, first):
    _, end = marks(mark_recalled(""))
    cut = f"{first}{ANSWER}\n"
    masked = mask(nest(f"{cut}{end} after", depth).encode())
    assert masked.decode() == nest("*" * len(spelled(cut, depth, escape_once).encode()) + f"{end} after", depth)
    assert mask(masked) == masked


def test_the_numbered_last_lines_of_an_answer_are_blanked():
    _, end = marks(mark_recalled(""))
    for gap in ("\t", "→", ": "):
        assert b"private" not in mask(json.dumps(f"  11{gap}private\n  12{gap}{end}", ensure_ascii=False).encode())


def test_what_stands_before_a_whole_answer_stays_also_when_it_is_masked_again():
    text = f"kept {mark_recalled('private')} kept {mark_recalled('private')} kept"
    assert mask_text(mask_text(text)).count("kept") == 3


def test_an_older_mark_inside_an_answer_does_not_end_it():
    marked = mark_recalled(mark_recalled("old") + " private")
    begin, end = marks(marked)
    assert mask_text(marked + " kept").replace("*", "").split() == [begin, end, "kept"]


def test_the_longest_answer_is_blanked_when_deeply_escaped():
    raw = mark_recalled("🙂" * 30_000)
    for _ in range(3):
        raw = json.dumps(raw)
    assert b"ud83d" not in mask(raw.encode())


def test_in_plain_text_a_cut_answer_is_blanked_only_so_far():
    begin, _ = marks(mark_recalled(""))
    masked = mask_text(f"{begin}\n" + "private\n" * 100_000)
    assert "private" not in masked[:120_000]
    assert masked.endswith("private\n")


def test_marks_are_fresh_and_need_no_escaping():
    begin, end = marks(mark_recalled(""))
    assert begin.startswith(RECALL_BEGIN)
    assert begin not in mark_recalled("")
    assert json.dumps(begin + end) == f'"{begin}{end}"'


def test_a_long_answer_is_blanked_whole_in_a_side_file():
    assert "private" not in mask_text(mark_recalled("private\n" * 100_000))
