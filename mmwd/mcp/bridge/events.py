"""Server-sent events."""

from collections.abc import Iterator

from mmwd.endpoint import HubError
from mmwd.texts import tr

MAX_ANSWER_BYTES = 16 << 20


class EventReader:
    def __init__(self) -> None:
        self.last_id = ""
        self.retry_s = 1.0
        self.restart()

    def restart(self) -> None:
        """A new stream begins. What the last one left unfinished is dropped."""
        self._line, self._data = bytearray(), bytearray()
        self._id, self._is_after_cr = self.last_id, False

    def feed(self, chunk: bytes) -> Iterator[bytes]:
        """Gives the data of each event that the chunk completes."""
        pieces = (chunk.removeprefix(b"\n") if self._is_after_cr else chunk).splitlines(keepends=True)
        self._is_after_cr = chunk.endswith(b"\r") if chunk else self._is_after_cr
        for piece in pieces:
            self._line += piece
            if len(self._line) + len(self._data) > MAX_ANSWER_BYTES:
                raise HubError(
                    tr(
                        "The server sent an event of more than {max_answer_bytes} MiB, which is refused.",
                        max_answer_bytes=MAX_ANSWER_BYTES >> 20,
                    )
                )
            if not piece.endswith((b"\r", b"\n")):
                continue
            line, self._line = bytes(self._line).rstrip(b"\r\n").removeprefix(b"\xef\xbb\xbf"), bytearray()
            if line:
                self._take_field(line)
                continue
            data, self._data, self.last_id = bytes(self._data).strip(), bytearray(), self._id
            if data:
                yield data

    def _take_field(self, line: bytes) -> None:
        name, _, value = line.partition(b":")
        value = value.removeprefix(b" ")
        if name == b"data":
            self._data += value + b"\n"
        elif name == b"id" and value.isascii() and value.decode().isprintable():
            self._id = value.decode().strip()
        elif name == b"retry" and value.isdigit() and len(value) < 10:
            self.retry_s = int(value) / 1000
