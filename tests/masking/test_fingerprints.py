import json
import pickle

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmwd.masking import Fingerprint, find_fingerprints, fingerprint, mask_text, scanner, spellings

from .support import mask, mask_counting
from .test_streaming import documents, seeded


def prints(secret):
    return [fingerprint(raw) for raw in spellings(secret)]


@pytest.mark.parametrize("secret", ["open sesame", 'сезам "откройся" 🙂', "two\nlines", "back\\slash\\"])
@pytest.mark.parametrize("depth", [1, 2, 3])
@pytest.mark.parametrize("ensure_ascii", [False, True])
def test_a_named_secret_is_masked_in_each_spelling(secret, depth, ensure_ascii):
    text = f"<{secret}>"
    for _ in range(depth):
        text = json.dumps(text, ensure_ascii=ensure_ascii)
    masked, counts = mask_counting(text.encode(), fingerprints=prints(secret))
    for _ in range(depth):
        masked = json.loads(masked)
    assert masked.replace("*", "") == "<>"
    assert counts == {"redacted": 1}


def test_a_fingerprint_travels_and_holds_three_clear_bytes_at_most():
    secret = b"open sesame, said he"
    known = fingerprint(secret)
    packed = msgspec.msgpack.encode(known)
    assert msgspec.msgpack.decode(packed, type=Fingerprint) == pickle.loads(pickle.dumps(known)) == known
    assert not any(secret[at : at + 4] in packed for at in range(len(secret) - 3))
    assert known.digest != fingerprint(secret).digest


def test_a_number_is_masked_in_strings_only():
    raw = b'{"pin":483920,"note":"pin 483920","all":[1,483920],"text":"483920"}\n'
    assert mask(raw, fingerprints=prints("483920")) == raw.replace(b'483920"', b'******"')


def test_ranges_are_offsets_into_the_whole_buffer():
    assert find_fingerprints(b'"a"\n"sesame sesame"\n', prints("sesame"), is_json=True) == [(5, 11), (12, 18)]


def test_plain_text_keeps_the_line_ends_inside_a_secret():
    assert mask_text("<two\nlines>", prints("two\nlines")) == "<***\n*****>"


def test_an_empty_secret_is_refused():
    with pytest.raises(ValueError, match="empty"):
        fingerprint(b"")


@seeded
@given(documents, st.booleans(), st.integers(0, 500), st.integers(1, 30))
def test_redacting_any_bytes_of_a_line_leaves_valid_json(document, ensure_ascii, start, length):
    raw = json.dumps(document, ensure_ascii=ensure_ascii).encode()
    named = raw[start % len(raw) :][:length]
    masked = bytearray(raw)
    for first, last in find_fingerprints(raw, [fingerprint(named)], is_json=True):
        masked[first:last] = b"*" * (last - first)
    assert type(msgspec.json.decode(masked)) is type(document)


@pytest.mark.parametrize(
    ("secret", "record"),
    [
        ("assistant", {"role": "assistant"}),
        ("completed", {"state": {"status": "completed"}}),
        ("content", {"content": []}),
        ("483920", {"uuid": "3f2b8c1e-7a4d-4e9b-b6c5-483920aa4b5c"}),
        ("483920", {"callID": "toolu_e673483920a89f4af60d", "id": "prt_2d483920e001WZ8SiPgUQSD6p1"}),
        ("483920", {"type": "thinking", "signature": "Eq483920" * 9}),
        ("483920", {"type": "redacted_thinking", "data": "Eq483920" * 9}),
        ("483920", {"encrypted_content": "gA483920" * 9, "thoughtSignature": "Cs483920" * 9}),
    ],
)
@pytest.mark.parametrize("separators", [(",", ":"), (", ", ": ")])
def test_a_redaction_spares_what_a_client_checks_on_resuming(secret, record, separators):
    raw = json.dumps({**record, "text": secret}, separators=separators).encode()
    assert json.loads(mask(raw, fingerprints=prints(secret))) == {**record, "text": "*" * len(secret)}


def test_many_secrets_are_found_in_one_scan_and_their_anchors_stay_off_the_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(scanner, "_cache_folder", tmp_path)
    secrets = [f"[{number}*]\0{number * 7919}".encode() for number in range(500)]
    ranges = find_fingerprints(b" ".join(secrets), [*map(fingerprint, secrets)], is_json=False)
    assert [end - start for start, end in ranges] == [*map(len, secrets)]
    assert list(tmp_path.iterdir()) == []
