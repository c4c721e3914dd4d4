"""Blank the text of a transcript's lines, and keep what the client needs to load them."""

import re
from collections.abc import Iterable

from mmwd.clients import CLIENTS
from mmwd.memory.index.parsing import Parsed
from mmwd.memory.store.archive import Archive
from mmwd.memory.store.entries import Ranges, Redaction
from mmwd.memory.store.model import Branch
from mmwd.memory.store.redaction import redactions_for

_STRING = rb'"([^"\\\n]*+(?:\\.[^"\\\n]*+)*+)"?'  # A torn line ends inside one.
_KEY_OR_VALUE = re.compile(_STRING + rb"(\s*:\s*)?")
# The client still has to load the fork, so what gives a record its shape stays.
_STRUCTURE = re.compile(
    rb"(?i:\w*(?:uuid|type|_mode|_policy)|\w*_ids?|id)|\w*Id|role|timestamp|name|namespace|status|phase"
)
_PLAIN_WORD = re.compile(rb"[\w.:+-]{1,64}")
_KEPT_WHOLE = (b"cwd", b"model", b"version", b"signature", b"encrypted_content")


def blank(archive: Archive, branch: Branch, lines: Iterable[tuple[Parsed, bool]]) -> list[Redaction]:
    """Of the lines that come with True; and then of the records that echo text from elsewhere in the session."""
    client, ranges, has_blanked = CLIENTS[branch.client], [], False
    for (line, kind, *_), is_gone in lines:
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
        if not stays and text.strip(b"*"):
            ranges.append((offset + found.start(1), offset + found.end(1)))
    return ranges
