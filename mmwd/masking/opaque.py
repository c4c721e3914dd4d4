"""Signatures, encrypted content and images spell a key's prefix by chance, and a mask would spoil them."""

from .patterns import compiled

SIGNED_FIELD = r'(?:[sS]ignature|encrypted_content|EncryptedContent|redactedData|redacted_thinking\\*", ?\\*"data)'
OPAQUE_FIELD = rf'(?:{SIGNED_FIELD}|(?:base64|image/\w+|application/pdf)\\*", ?\\*"data)'
_LONG_RUN = 100
# With `*`, so that masking the start of a run does not expose the rest of it to a second pass.
_RUN_BYTES = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/_-*"
_BEFORE_OPAQUE_DATA = rf'(?:{OPAQUE_FIELD}\\*": ?\\*"|;base64,|sha256=)\Z'


def is_in_opaque_data(line: bytes, position: int) -> bool:
    before = line[max(0, position - 2 * _LONG_RUN) : position]
    before = compiled(r"\\(?<!\\\\)\\*+(?:/|u002[bB])").sub(b"/", before)
    field = before.rstrip(_RUN_BYTES)
    return len(before) - len(field) >= _LONG_RUN or bool(compiled(_BEFORE_OPAQUE_DATA).search(field[-48:]))
