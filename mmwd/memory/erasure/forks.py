"""Find what forks have copied from a forgotten session."""

import re
from collections.abc import Iterator

from mmwd.clients import CLIENTS, Outline
from mmwd.memory.index.parsing import Parsed, origin_of, parse, split_lines
from mmwd.memory.store.archive import Archive
from mmwd.memory.store.entries import ForgetSession, Ranges, Redaction
from mmwd.memory.store.ledger import content_id
from mmwd.memory.store.model import Branch, Session
from mmwd.memory.store.redaction import redactions_for

_ORIGINS_PER_ENTRY = 5000  # 45 kB. An entry travels whole, and proxies limit the size of a body.
_STRING = rb'"([^"\\\n]*+(?:\\.[^"\\\n]*+)*+)"?'  # A torn line ends inside one.
_KEY_OR_VALUE = re.compile(_STRING + rb"(\s*:\s*)?")
# The client still has to load the fork, so what gives a record its shape stays.
_STRUCTURE = re.compile(
    rb"(?i:\w*(?:uuid|type|_mode|_policy)|\w*_ids?|id)|\w*Id|role|timestamp|name|namespace|status|phase"
)
_PLAIN_WORD = re.compile(rb"[\w.:+-]{1,64}")
_KEPT_WHOLE = (b"cwd", b"model", b"version", b"signature", b"encrypted_content")


def _parsed(archive: Archive, branch: Branch, outline: Outline) -> Iterator[Parsed]:
    return parse(branch.stream, split_lines(archive.chunks(archive.path(branch)), 0), outline)


def tombstones(archive: Archive, session: Session) -> list[ForgetSession]:
    """Any one of them forgets the session; together they name all that forks may have copied."""
    origins, names = _origins(archive, session), (session.client, session.session)
    parts = [origins[start : start + _ORIGINS_PER_ENTRY] for start in range(0, len(origins), _ORIGINS_PER_ENTRY)]
    return [ForgetSession(content_id(*names, part), *names, part) for part in parts or [[]]]


def _origins(archive: Archive, session: Session) -> list[int]:
    """Of the session's own messages only: forgetting a fork leaves its parent alone."""
    found = {
        origin_of(message)
        for branch in archive.branches_of(session)
        if not branch.name
        for parsed in _parsed(archive, branch, Outline())
        for _, _, message in parsed.messages
        if message.origin and not message.is_copy
    }
    return sorted(found)


def blank_copies(archive: Archive, branch: Branch, forgotten: frozenset[int]) -> list[Redaction]:
    """Blank the copied lines, the lines among and just after them, and the records that echo text."""
    client = CLIENTS[branch.client]
    lines = []
    in_copy = False
    for line, kind, messages in _parsed(archive, branch, Outline()):
        if keyed := [message for _, _, message in messages if message.origin]:
            in_copy = any(origin_of(message) in forgotten for message in keyed)
        is_copied = kind in client.echo_kinds or (in_copy and kind not in client.setting_kinds)
        if is_copied and (ranges := _text_in(line.data or b"", line.offset, client.structure_keys)):
            lines.append(ranges)
    return redactions_for(archive, branch, lines, is_secret=False)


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
