import hashlib
import time

import pytest

from mmwd.masking import RULES_VERSION
from mmwd.masking.finder import RULES
from mmwd.masking.rules.vendors import VENDORS

from .harmless import HARMLESS
from .hostile import HOSTILE
from .leaks import filled, is_caught, share_caught
from .support import mask

LEVELS = {"tuning": 0.98, "more_tuning": 0.93, "held_out": 0.95}
DIGESTS = {3: "e7f96da5ecf14bcf"}


@pytest.mark.parametrize(("name", "level"), LEVELS.items())
def test_model_written_leaks_are_caught_as_often_as_before(name, level):
    assert share_caught(name, seeds=3) >= level


def test_the_version_is_raised_when_the_rules_change():
    texts = [case["text"].replace("§", secret) for name in LEVELS for case, secret in filled(name, 1)] + HARMLESS
    rules = [(rule.kind, rule.trigger, rule.anchor, rule.reach) for rule in RULES]
    digest = hashlib.sha256(repr((rules, VENDORS, [mask(text.encode(), is_json=False) for text in texts])).encode())
    assert digest.hexdigest()[:16] == DIGESTS[RULES_VERSION], (
        "If the rules changed, raise RULES_VERSION and add its digest. If only the cases did, replace the digest."
    )


def test_ten_times_the_hostile_input_takes_about_ten_times_as_long():
    def seconds(unit, size):
        started = time.process_time()
        mask(unit * (size // len(unit)))
        return time.process_time() - started

    for unit in HOSTILE:
        mask(unit * 4)  # Compiles the patterns.
        assert seconds(unit, 20_000) < 30 * seconds(unit, 2_000) + 0.1, unit


@pytest.mark.parametrize("wrapper", ["<user_query>{}</user_query>", "<bash-input>{}</bash-input>"])
def test_the_tags_that_a_client_puts_around_a_prompt_hide_nothing_and_stay(wrapper):
    caught = [(case["text"], secret) for case, secret in filled("tuning", 1) if is_caught(case["text"], secret)]
    for text, secret in caught:
        assert is_caught(wrapper.format(text), secret), text
        assert mask(wrapper.format(text.replace("§", secret)).encode(), is_json=False).endswith(b">"), text
    assert caught
