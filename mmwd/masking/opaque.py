"""Signatures, encrypted content and images spell a key's prefix by chance, and a mask would spoil them."""

from .patterns import compiled

_LONG_RUN = 100
# With `*`, so that masking the start of a run does not expose the rest of it to a second pass.
_RUN_BYTES = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/_-*"
_OPAQUE_FIELD = r'(?:(?:[sS]ignature|encrypted_content)\\*": ?\\*"|;base64,)\Z'


def is_in_opaque_data(line: bytes, position: int) -> bool:
    before = line[max(0, position - 2 * _LONG_RUN) : position]
    before = compiled(r"\\(?<!\\\\)\\*+(?:/|u002[bB])").sub(b"/", before)
    field = before.rstrip(_RUN_BYTES)
    return len(before) - len(field) >= _LONG_RUN or bool(compiled(_OPAQUE_FIELD).search(field[-48:]))
