"""Score the model-written leaks in `cases/`. Each has a `§` where a secret from the named generator goes."""

import base64
import json
import random
import string
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from urllib.parse import quote

from .planted import ALNUM, BASE64, HEX, URLSAFE, draw
from .support import mask

DJANGO = string.ascii_lowercase + string.digits + "!@#$%^&*(-_=+)"
SYMBOLS = ALNUM + "!@#$%^&*()-_=+[]{}<>?,.;:~|"
WORDS = (
    "absorb acid anchor basket bridge cabin canyon castle copper dolphin dragon ember fabric falcon garden ginger "
    "harbor hollow island jungle kitten lantern lemon marble meadow napkin ocean orbit pepper pilot quantum rabbit "
    "river saddle silver timber tunnel umbrella valley velvet walnut winter yellow zebra"
).split()
NAMES = "Summer Winter Marusya Barsik Liverpool Phoenix Tr0ub4dor Sunsh1ne qwerty hunter dragon P@ssw0rd".split()


def _human(rng: random.Random) -> str:
    number = rng.choice([rng.randrange(1970, 2027), rng.randrange(10, 1000)])
    return rng.choice(NAMES) + rng.choice(["", "", "", "_", "@", "#"]) + str(number) + rng.choice(["", "!", "$"])


def _encoded(text: str) -> str:
    return base64.b64encode(text.encode()).decode()


def _pem(rng: random.Random) -> str:
    label = rng.choice(["", "RSA ", "EC ", "OPENSSH "]) + "PRIVATE KEY-----"
    return "\n".join([f"-----BEGIN {label}", *(draw(rng, 64, BASE64) for _ in range(6)), f"-----END {label}\n"])


GENERATORS: dict[str, Callable[[random.Random], str]] = {
    **{f"alnum{size}": lambda rng, size=size: draw(rng, size) for size in (20, 32, 48)},
    **{f"hex{size}": lambda rng, size=size: draw(rng, size, HEX) for size in (32, 40, 64)},
    **{f"seed{size}": lambda rng, size=size: " ".join(rng.sample(WORDS, size)) for size in (12, 24)},
    "human": _human,
    "xprv": lambda rng: "xprv" + draw(rng, 107),
    "words4": lambda rng: "-".join(rng.sample(WORDS, 4)),
    "symbols": lambda rng: draw(rng, 20, SYMBOLS),
    "symbols_url": lambda rng: quote(draw(rng, 16, SYMBOLS), safe=""),
    "django": lambda rng: draw(rng, 50, DJANGO),
    "uuid": lambda rng: str(uuid.UUID(int=rng.getrandbits(128), version=4)),
    "base64_32": lambda rng: base64.b64encode(rng.randbytes(32)).decode(),
    "base64url_32": lambda rng: draw(rng, 43, URLSAFE),
    "b64_password": lambda rng: _encoded(draw(rng, 16)),
    "b64_userpass": lambda rng: _encoded(f"deploy:{draw(rng, 16)}"),
    "b64_url": lambda rng: _encoded(f"postgres://app:{draw(rng, 16)}@db.example:5432/app"),
    "b64_pem": lambda rng: _encoded(_pem(rng)),
}


def load(name: str) -> list[dict[str, str]]:
    return json.loads((Path(__file__).with_name("cases") / f"{name}.json").read_text())["cases"]


def is_caught(text: str, secret: str) -> bool:
    """Nine tenths of each copy are masked: as plain text, and in a JSON line with and without `\\u` escapes."""
    filled = text.replace("§", secret)
    record = {"type": "user", "message": {"content": filled}, "n": 1}
    lines = (json.dumps(record, ensure_ascii=only).encode() for only in (False, True))
    for raw, is_json in ((filled.encode(), False), *((line, True) for line in lines)):
        masked, at = mask(raw, is_json=is_json), -1
        while (at := raw.find(secret.encode(), at + 1)) >= 0:
            if masked.count(b"*", at, at + len(secret)) < 0.9 * len(secret):
                return False
    return True


def filled(name: str, seeds: int) -> Iterator[tuple[dict[str, str], str]]:
    for seed in range(seeds):
        rng = random.Random(seed)
        yield from ((case, GENERATORS[case["secret"]](rng)) for case in load(name))


def share_caught(name: str, seeds: int) -> float:
    results = [is_caught(case["text"], secret) for case, secret in filled(name, seeds)]
    return sum(results) / len(results)
