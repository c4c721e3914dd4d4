"""Run a Masker over whole inputs."""

from collections import Counter
from collections.abc import Sequence

from mmwd.masking import Fingerprint, Masker


def mask_counting(
    data: bytes, *, is_json: bool = True, chunk_size: int = 0, fingerprints: Sequence[Fingerprint] = ()
) -> tuple[bytes, Counter[str]]:
    masker = Masker(is_json=is_json, fingerprints=fingerprints)
    size = chunk_size or len(data) or 1
    parts = [masker.feed(data[start : start + size]) for start in range(0, len(data), size)]
    return b"".join([*parts, masker.finish()]), masker.counts


def mask(data: bytes, *, is_json: bool = True, fingerprints: Sequence[Fingerprint] = ()) -> bytes:
    return mask_counting(data, is_json=is_json, fingerprints=fingerprints)[0]
