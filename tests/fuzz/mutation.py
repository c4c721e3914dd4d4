"""Seeded damage to valid samples. MMWD_TEST_FUZZ_EXAMPLES=5000 makes every test here a long one."""

import contextlib
import copy
import json
import os
import random
import signal
import traceback

import msgspec

_CASE_S = 60  # Only a hang or quadratic time takes this long.
_DEPTHS = (40, 250, 900, 985, 100_000)
NUMBERS = [0, 1, 2, -1, 7, 1439, 2**31, 2**32, 253_402_214_400_000, 2**60, 2**63 - 1, 2**63, -(2**63), 2**64 - 1, 2**70]
PIECES = [*"\0 \n\r/.*%_\"'\\:-~İſß²٣\ud800\uffff\U0010ffff", "..", "n-", "****", "\x1b[2J", "[mmwd-recall:00000000]"]
TEXTS = ["", "0", "-1", "9" * 30, "0001-01-01", "1970-01-01T00:00:00+23:59", "9999-12-30T23:59:59-23:59:59.9", *PIECES]
OTHERS = [None, True, False, 0.5, 1e308, [], {}, [None], [[1]], {"": {}}, *(f"NESTED{depth}" for depth in _DEPTHS)]
BYTES = [b"\0", b"\n", b"\r", b"\xff", b'"', b"\\", b"{", b"}", b"\xef\xbb\xbf", b'{"type":', b"\\ud800", b"\xdd\xff"]


def examples(usual):
    return int(os.environ.get("MMWD_TEST_FUZZ_EXAMPLES", usual))


@contextlib.contextmanager
def time_limit():
    def give_up(*_):
        raise AssertionError("it hangs")

    before = signal.signal(signal.SIGALRM, give_up)
    signal.alarm(_CASE_S)
    try:
        yield
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, before)


def fuzz(check, usual):
    """Run `check(chance)` many times, and report each distinct failure with the seed that first gave it."""
    failures = {}
    for seed in range(examples(usual)):
        try:
            with time_limit():
                check(random.Random(seed))
        except Exception as error:
            what = f"{traceback.extract_tb(error.__traceback__)[-1]} {str(error)[:60]}"
            failures.setdefault(what, f"Seed {seed}: {traceback.format_exc(-3)[:1500]}")
            if len(failures) > 20 or "it hangs" in what:
                break
    assert not failures, "\n".join(failures.values())


def _slots(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _slots(value[key])


def odd_text(text, chance):
    at, piece = chance.randint(0, len(text)), chance.choice([*PIECES, *"\0" * 4])
    long = (text[:at] or piece) * chance.choice([30, 600, 5000])
    return chance.choice([chance.choice(TEXTS), long[:200_000], *[text[:at] + piece + text[at:]] * 2])


def _odd(value, chance):
    """Mostly of the same type, since that gets past the decoder."""
    if chance.random() < 0.7:
        match value:
            case bool():
                return not value
            case int():
                return chance.choice([*NUMBERS, value - 1, value + 1])
            case str():
                return odd_text(value, chance)
            case bytes():
                return garbled(value, chance)
            case list():
                return chance.choice([value[1:], value[::-1], value * 2, value * chance.choice([3, 30])])
    return chance.choice(chance.choice([OTHERS, OTHERS, NUMBERS, TEXTS]))


def mutated(sample, chance, keys=("extra",)):
    """A copy of a list or dict with a few changes. `keys` are those that a parser reads and the sample lacks."""
    sample = copy.deepcopy(sample)
    slots = list(_slots(sample))
    for holder, key in chance.sample(slots, min(len(slots), chance.choice([1, 1, 2, 4]))):
        value, roll = _odd(holder[key], chance), chance.random()
        if roll < 0.1:
            other, at = chance.choice(slots)
            value = other[at]
        elif roll < 0.2 and isinstance(holder, dict):
            key = chance.choice([*keys, odd_text(key, chance)])
        holder[key] = copy.deepcopy(value)
    holder, key = chance.choice(slots or [({}, "")])
    if chance.random() < 0.1 and isinstance(holder, dict):
        holder.pop(key, None)
    return sample


def with_nul(sample):
    """A copy for each string in it, with a NUL in that one."""
    for number in range(len(list(_slots(sample)))):
        changed = copy.deepcopy(sample)
        holder, key = list(_slots(changed))[number]
        if isinstance(holder[key], str):
            holder[key] += "\0"
            yield holder[key], changed


def garbled(data, chance):
    at = chance.randint(0, len(data))
    return data[:at] + chance.choice(BYTES) + data[at + chance.choice([0, 1, 9, 40, len(data)]) :]


def sometimes_garbled(data, chance):
    return garbled(data, chance) if chance.random() < 0.1 else data


def as_json(value):
    text = json.dumps(value)
    for depth in _DEPTHS:
        text = text.replace(f'"NESTED{depth}"', "[" * depth + "]" * depth)
    return text.encode()


def as_msgpack(value):
    def packable(each):
        match each:
            case dict():
                return {key.encode(errors="replace").decode(): packable(inner) for key, inner in each.items()}
            case list():
                return list(map(packable, each))
            case int() if each >= 2**64:
                return float(each)
            case str() if each in OTHERS:
                return msgspec.Raw(b"\x91" * int(each.removeprefix("NESTED")) + b"\x90")
            case str():
                data = each.encode(errors="surrogatepass")
                return msgspec.Raw(b"\xdb" + len(data).to_bytes(4) + data)
        return each

    return msgspec.msgpack.encode(packable(value))


def plain(message):
    """A message of the sync protocol, as lists and dicts."""
    return msgspec.msgpack.decode(msgspec.msgpack.encode(message))
