"""Blank the text of a transcript's lines, and keep what the client needs to load them."""

import re
from collections.abc import Iterable

from mmwd.clients import CLIENTS
from mmwd.masking.opaque import SIGNED_FIELD
from mmwd.memory.index.parsing import Parsed
from mmwd.memory.store.archive import Archive
from mmwd.memory.store.entries import Ranges, Redaction
from mmwd.memory.store.model import Branch
from mmwd.memory.store.secrets.redaction import redactions_for

_STRING = rb'"([^"\\\n]*+(?:\\.[^"\\\n]*+)*+)"?'  # A torn line ends inside one.
_KEY_OR_VALUE = re.compile(_STRING + rb"(\s*:\s*)?")
# The client still has to load the fork, so what gives a record its shape stays.
_STRUCTURE = re.compile(
    rb"(?i:\w*(?:uuid|type|_mode|_policy)|\w*_ids?|id)|\w*Id|role|timestamp|name|namespace|status|phase"
)
_PLAIN_WORD = re.compile(rb"[\w.:+-]{1,64}")
_KEPT_WHOLE = (b"cwd", b"model", b"version")
# A model's API checks these, and they cannot be read. A tool's argument of such a name can, and is blanked.
_BEFORE_SIGNED = re.compile(SIGNED_FIELD.encode() + rb'": ?"\Z')
_ENCODED = re.compile(rb"(?:[A-Za-z0-9+/=_-]|\\/|\\u00(?:2[bB]|3[dD]))++")
_KEY_BYTES = 48


def blank(archive: Archive, branch: Branch, lines: Iterable[tuple[Parsed, bool]]) -> list[Redaction]:
    """Of the lines that come with True; and then of the records that echo text from elsewhere in the session."""
    client, ranges, has_blanked = CLIENTS[branch.client], [], False
    for parsed, is_gone in lines:
        line, kind = parsed.line, parsed.kind
        has_blanked |= is_gone
        is_blanked = kind in client.echo_kinds or (is_gone and kind not in client.setting_kinds)
        if is_blanked and (found := _text_in(line.data or b"", line.offset, client.structure_keys)):
            ranges.append(found)
    return redactions_for(archive, branch, ranges, is_secret=False) if has_blanked else []


def _text_in(line: bytes, offset: int, structure: frozenset[bytes]) -> Ranges:
    ranges, key = [], b""
    for found in _KEY_OR_VALUE.finditer(line):
        text, is_plain = found[1], _PLAIN_WORD.fullmatch(found[1])
        if found[2]:
            key, stays = text, bool(is_plain)
        else:
            stays = key in _KEPT_WHOLE or bool(is_plain and (key in structure or _STRUCTURE.fullmatch(key)))
            stays = stays or _is_signed(line, *found.span(1))
        if not stays and text.strip(b"*"):
            ranges.append((offset + found.start(1), offset + found.end(1)))
    return ranges


def _is_signed(line: bytes, start: int, end: int) -> bool:
    return bool(_BEFORE_SIGNED.search(line, max(0, start - _KEY_BYTES), start) and _ENCODED.fullmatch(line, start, end))
