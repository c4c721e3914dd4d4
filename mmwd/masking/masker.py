"""Mask a stream in bounded memory, with a result that does not depend on how it was cut into chunks."""

from collections import Counter
from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

from .escapes import boundary_before
from .finder import Secret, find_masks
from .fingerprints import Fingerprint
from .recall import LONGEST_ESCAPED

# A long line, or plain text, is masked a step at a time, with context on both sides. The steps are
# counted from its start, so they fall in the same places whatever the chunks were.
STEP = 2 * 1024 * 1024
CONTEXT = LONGEST_ESCAPED + 24 * 1024
_REMEMBERED_SECRETS = 64


class Found(NamedTuple):
    """A range that was overwritten. A secret on several lines has one for each, with the same kind and tag."""

    start: int  # Counted from the first byte fed.
    end: int
    kind: str  # RECALLED for a blanked answer of mmwd's own, which is no secret.
    tag: int


class Masker:
    """Masks one stream. What `feed` and `finish` return, put together, is as long as the input."""

    def __init__(
        self, *, is_json: bool, fingerprints: Sequence[Fingerprint] = (), recent: Sequence[Secret] = ()
    ) -> None:
        self.counts: Counter[str] = Counter()
        self.recent = tuple(recent)  # Clients write most records twice or more, so these are not counted again.
        self.found: list[Found] = []  # In order, disjoint, and with repeats. The caller may clear it.
        self._returned = 0
        self._is_json = is_json
        self._fingerprints = fingerprints
        self._held = bytearray()
        self._context_size = 0  # So many of the held bytes have been returned already.

    def feed(self, chunk: bytes) -> bytes:
        """Take more input. For JSONL, every complete line is returned at once."""
        if len(self._held) + len(chunk) < self._window_size() and not (self._is_json and b"\n" in chunk):
            self._held += chunk
            return b""
        data = b"".join((self._held, chunk)) if self._held else bytes(chunk)
        output, position = [], 0
        while True:
            window_end = position + self._window_size()
            lines_end = data.rfind(b"\n", position, window_end) + 1 if self._is_json else 0
            if lines_end:
                output.append(self._mask_rest(data[position:lines_end]))
                position = lines_end
            elif window_end <= len(data):
                window = data[position:window_end]
                step_end = _cut(window, self._context_size + STEP, after=self._context_size)
                output.append(self._mask(window, step_end))
                context_start = _cut(window, step_end - CONTEXT, after=0)
                self._context_size = step_end - context_start
                position += context_start
            else:
                self._held = bytearray(data[position:])
                return b"".join(output)

    def finish(self) -> bytes:
        """Return what is still held: a last line with no newline, or the rest of a plain text."""
        held, self._held = bytes(self._held), bytearray()
        return self._mask_rest(held) if held else b""

    def _window_size(self) -> int:
        return self._context_size + STEP + CONTEXT

    def _mask_rest(self, window: bytes) -> bytes:
        masked = self._mask(window, len(window))
        self._context_size = 0
        return masked

    def _mask(self, window: bytes, last: int) -> bytes:
        """The masked bytes from the end of the context up to `last`."""
        first = position = self._context_size
        view = memoryview(window)
        parts: list[bytes | memoryview] = []
        masks = find_masks(window, self._fingerprints, is_json=self._is_json)
        shift = self._returned - first
        self._returned += last - first
        for start, end, secret, is_counted in sorted(masks, key=attrgetter("start")):
            if is_counted and first <= start < last and secret not in self.recent:
                self.counts[secret.kind] += 1
                self.recent = (*self.recent[1 - _REMEMBERED_SECRETS :], secret)
            start, end = max(start, position), min(end, last)
            if start < end:
                parts += (view[position:start], b"*" * (end - start))
                self.found.append(Found(shift + start, shift + end, *secret))
                position = end
        return b"".join((*parts, view[position:last])) if parts else window[first:last]


def _cut(window: bytes, position: int, *, after: int) -> int:
    """A place at or just before `position` that splits no escape, even in an endless run of backslashes."""
    boundary = max(after, boundary_before(window, position))
    return boundary + (position - boundary) // 1024 * 1024


def mask_text(text: str, fingerprints: Sequence[Fingerprint] = (), found: list[Found] | None = None) -> str:
    """Mask a note, a title or a URL. A mask has one `*` for each UTF-8 byte of the secret."""
    masker = Masker(is_json=False, fingerprints=fingerprints)
    masked = masker.feed(text.encode(errors="surrogatepass")) + masker.finish()
    if found is not None:
        found += masker.found
    return masked.decode(errors="surrogatepass")
