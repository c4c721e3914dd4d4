import base64
import json
import random
import re
from pathlib import Path

import pytest

from mmwd.masking import mask_text
from mmwd.masking.rules.vendors import VENDORS

from .harmless import HARMLESS
from .planted import ENCODERS, FRAMINGS, URLSAFE, common_keys, draw, expected_output, nest, planted, tokens
from .support import mask, mask_counting

CLIENT_HOMES = Path(__file__).parents[3] / "shared/data/client-homes"


@pytest.mark.parametrize(("depth", "encoder"), FRAMINGS)
def test_each_planted_secret_is_masked_exactly_and_counted_once(depth, encoder):
    for case in planted(seed=0):
        raw = nest(case.text, depth, ENCODERS[encoder]).encode()
        masked, counts = mask_counting(raw, is_json=depth > 0)
        assert masked == expected_output(case, depth, ENCODERS[encoder])
        assert counts.total() == 1, case.text


def test_masked_text_has_nothing_left_to_mask():
    for case in planted(seed=0):
        masked = mask(nest(case.text, 1).encode())
        assert mask_counting(masked) == (masked, {})


@pytest.mark.parametrize("text", HARMLESS)
def test_harmless_text_is_left_alone(text):
    for depth, encoder in FRAMINGS:
        raw = nest(text, depth, ENCODERS[encoder]).encode()
        assert mask_counting(raw, is_json=depth > 0) == (raw, {})


@pytest.mark.parametrize("field", ["signature", "thoughtSignature", "encrypted_content", "redactedData", "data"])
def test_opaque_data_that_happens_to_spell_a_key_is_left_alone(field):
    rng = random.Random(1)
    lead = 300 if field == "data" else 7
    for token in filter(re.compile(r"[\w-]+").fullmatch, tokens(rng)):
        raw = json.dumps({field: f"{draw(rng, lead, URLSAFE)}-{token}"}).encode()
        assert mask(raw) == raw


def test_common_vendors_keys_are_masked_with_no_label():
    for seed in range(5):
        keys = common_keys(random.Random(seed))
        assert [vendor for vendor, key in keys.items() if mask_text(f"see {key}.") != f"see {'*' * len(key)}."] == []


def test_each_prefix_in_the_table_is_masked():
    rng = random.Random(1)
    for vendor in VENDORS:
        for prefix in vendor.prefixes:
            key = prefix + draw(rng, vendor.shortest, "0123456789" + ("abcdef" if vendor.alphabet != "upper" else "AB"))
            assert mask_text(key) == "*" * len(key), prefix


@pytest.mark.parametrize("depth", [0, 1, 2])
def test_colour_codes_stay_even_inside_a_key(depth):
    def coloured(prefix, body):
        return nest(f"a \x1b[01;31m\x1b[K{prefix}\x1b[m\x1b[K{body} b", depth).encode()

    raw = coloured("ghp_", draw(random.Random(1), 36))
    assert mask_counting(raw, is_json=depth > 0) == (coloured("*" * 4, "*" * 36), {"github_token": 1})


@pytest.mark.parametrize("depth", [0, 1, 2])
def test_each_secret_in_a_table_is_masked_and_counted(depth):
    rng = random.Random(1)
    secrets = [draw(rng, 24) for _ in range(4)]
    table = "id | password | note | api_key\n---+---\n1 | {} | build2024 | {}\n2 | {} | | {}\n(2 rows)"
    masked, counts = mask_counting(nest(table.format(*secrets), depth).encode(), is_json=depth > 0)
    assert (masked.decode(), counts.total()) == (nest(table.format(*["*" * 24] * 4), depth), 4)


def test_base64_is_masked_when_it_holds_a_secret_at_any_alignment_and_over_several_lines():
    rng = random.Random(1)
    for lead in ("", "a", "ab"):
        for text in (f"{lead} x://bob:{draw(rng, 90)}@host", f"{lead}_PASSWORD={draw(rng, 90)}", tokens(rng)[0]):
            assert set(mask_text(base64.encodebytes(text.encode()).decode())) == {"*", "\n"}


def test_the_rest_of_a_key_that_older_rules_half_masked_is_masked():
    assert mask_text("SECRET_KEY=" + "*" * 14 + "(4x@k9#z2!m7+q") == "SECRET_KEY=" + "*" * 28


def test_a_key_in_a_field_named_data_is_still_masked():
    token = tokens(random.Random(1))[0]
    assert json.loads(mask(json.dumps({"data": token}).encode())) == {"data": "*" * len(token)}


def test_a_prefix_names_the_kind_even_after_a_label():
    line = "GITHUB_TOKEN=ghp_" + draw(random.Random(1), 36) + " DB_PASSWORD=hunter42"
    assert mask_counting(line.encode(), is_json=False)[1] == {"github_token": 1, "password": 1}


def test_a_password_may_hold_quotes_backslashes_and_other_scripts():
    password = 'пa"s\\s7🙂'
    for ensure_ascii in (False, True):
        inner = json.dumps({"password": password, "n": 1}, ensure_ascii=ensure_ascii)
        masked = json.loads(json.loads(mask(json.dumps([inner], ensure_ascii=ensure_ascii).encode()))[0])
        assert set(masked["password"]) == {"*"}
        assert masked["n"] == 1


def test_mask_text_keeps_the_user_name_and_a_lone_surrogate():
    assert mask_text("\ud83d https://bob:hunter42@example.com/r") == "\ud83d https://bob:********@example.com/r"


@pytest.mark.skipif(not CLIENT_HOMES.is_dir(), reason="../shared/data/client-homes is absent")
def test_in_real_client_files_only_the_two_planted_secrets_change():
    secrets = re.compile(rb"FAKEpassw0rdFAKE|MMWD_FAKE_SECRET_[0-9a-f]{16}")
    transcripts = [path.read_bytes() for path in CLIENT_HOMES.rglob("*.jsonl")]
    assert len({found for raw in transcripts for found in secrets.findall(raw)}) == 2
    for raw in transcripts:
        assert mask(raw) == secrets.sub(lambda found: b"*" * len(found[0]), raw)
