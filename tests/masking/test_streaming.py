import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mmwd.masking import RECALLED, Masker, mark_recalled, masker

from .harmless import HARMLESS
from .leaks import filled
from .planted import ENCODERS, draw, nest, planted
from .support import mask, mask_counting

TOKEN = "ghp_" + draw(random.Random(1), 36)
CASES = list(planted(seed=0))
FRAGMENTS = [
    *"\"'`\\/ \n\t,:;=&@{}[]()<>+-*é🙂",
    *("password", "PASSWORD=", "api_key", "Cookie: a=", "Bearer ", "x://u:", "@h", "--token ", "value", "\\n"),
    *("hunter42", "12345678", TOKEN, TOKEN[4:], TOKEN[4:] * 2, "mysql -p", "sshpass -p ", "[mmwd-recall:0123abcd]\n"),
    *("-----BEGIN PRIVATE KEY-----", "-----END PRIVATE KEY-----", "[mmwd-recall-end:0123abcd]"),
    *("пароль ", " is ", " | ", "\x1b[0m", "id,password\n", "kind: Secret\ndata:\n  a: ", "login("),
]
LEAKS = [case["text"].replace("§", secret) for name in ("tuning", "more_tuning") for case, secret in filled(name, 1)]
pieces = st.one_of(*map(st.sampled_from, (FRAGMENTS, LEAKS[::4], HARMLESS + [case.text for case in CASES[::11]])))
texts = st.lists(pieces, max_size=8).map("".join)
documents = st.recursive(
    texts | st.integers() | st.none(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=6,
)
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=200)


@seeded
@given(documents, st.integers(0, 3), st.sampled_from(list(ENCODERS.values())), st.booleans())
def test_json_still_parses_at_every_depth(document, depth, encode, ensure_ascii):
    raw = nest(json.dumps(document, ensure_ascii=ensure_ascii), depth, encode).encode()
    masked = mask(raw)
    assert len(masked) == len(raw)
    assert all(after in (before, ord("*")) for before, after in zip(raw, masked, strict=True))
    text = masked.decode()
    for _ in range(depth):
        text = json.loads(text)["text"]
    assert type(json.loads(text)) is type(document)


@seeded
@given(st.lists(texts.map(str.encode) | st.binary(max_size=4)).map(b"".join), st.integers(1, 50), st.booleans())
def test_damaged_input_gives_one_result_in_any_chunks_and_keeps_its_line_ends(raw, chunk_size, is_json):
    masked, counts = mask_counting(raw, is_json=is_json)
    assert mask_counting(raw, is_json=is_json, chunk_size=chunk_size) == (masked, counts)
    assert [len(line) for line in masked.splitlines()] == [len(line) for line in raw.splitlines()]
    if is_json:
        assert masked == b"\n".join(mask(line) for line in raw.split(b"\n"))


@seeded
@given(texts, st.integers(0, 2))
def test_masking_twice_changes_and_counts_nothing(text, depth):
    masked = mask(nest(text, depth).encode(), is_json=depth > 0)
    assert mask_counting(masked, is_json=depth > 0) == (masked, {})


def test_feed_returns_complete_lines_at_once_and_holds_a_torn_one():
    stream = Masker(is_json=True)
    assert stream.feed(b'{"a":1}\r\n{"b":"' + TOKEN[:9].encode()) == b'{"a":1}\r\n'
    assert stream.feed(TOKEN[9:].encode() + b'"}\n{"c') == b'{"b":"' + b"*" * 40 + b'"}\n'
    assert stream.finish() == b'{"c'


@pytest.mark.parametrize("is_json", [True, False])
@pytest.mark.parametrize("chunk_size", [0, 1, 1777])
def test_secrets_on_the_seams_of_a_long_line_are_masked_and_counted_once(monkeypatch, is_json, chunk_size):
    text = "\n".join([case.text for case in CASES[::5]] + [mark_recalled("ü\n" * 500)] * 9)
    raw = (nest(text, 2) + "\n" + nest(TOKEN, 1) if is_json else text).encode()
    in_one_window = mask_counting(raw, is_json=is_json)
    monkeypatch.setattr(masker, "STEP", 8192)
    monkeypatch.setattr(masker, "CONTEXT", 4096)
    assert len(raw) > 3 * masker.STEP
    assert mask_counting(raw, is_json=is_json, chunk_size=chunk_size) == in_one_window


@pytest.mark.parametrize("filler", [b"x ", b"\\\\"])
def test_an_endless_line_is_not_held_in_memory(filler):
    stream, chunk, held = Masker(is_json=True), filler * 512 * 1024, 0
    for _ in range(16):
        held += len(chunk) - len(stream.feed(chunk))
        assert held < masker.STEP + masker.CONTEXT
    assert len(stream.finish()) == held


@pytest.mark.parametrize("is_json", [True, False])
@pytest.mark.parametrize("chunk_size", [10**6, 333])
def test_found_lists_exactly_the_ranges_that_were_overwritten(monkeypatch, is_json, chunk_size):
    monkeypatch.setattr(masker, "STEP", 8192)
    monkeypatch.setattr(masker, "CONTEXT", 4096)
    texts = [*LEAKS[::3], "\n".join(LEAKS), mark_recalled("answer")]
    raw = "\n".join(nest(text, is_json) for text in texts).encode()
    stream, output, rebuilt = Masker(is_json=is_json), b"", bytearray(raw)
    for start in range(0, len(raw) + chunk_size, chunk_size):
        output += stream.feed(raw[start : start + chunk_size]) if start < len(raw) else stream.finish()
        for found in stream.found:
            rebuilt[found.start : found.end] = b"*" * (found.end - found.start)
        stream.found.clear()
    assert rebuilt == output != raw


def test_a_repeat_is_found_again_with_the_same_tag_and_counted_once():
    stream = Masker(is_json=True)
    stream.feed(f"{nest(TOKEN, 1)}\n{nest(TOKEN, 2)}\n{nest(mark_recalled('answer'), 1)}\n".encode())
    first, again, recalled = stream.found
    assert (first.start, first.end, first.kind) == (9, 49, "github_token")
    assert (again.kind, again.tag, recalled.kind) == (first.kind, first.tag, RECALLED)
    assert stream.counts == {"github_token": 1}
