"""Read a client's file, plain or compressed, in chunks of bounded size."""

import os
import zlib
from collections.abc import Iterator
from typing import Self

import zstandard

from mmwd.errors import MmwdError
from mmwd.texts import tr

CHUNK_BYTES = 4 << 20
_EDGE_BYTES = 4096


class Source:
    def __init__(self, path: str) -> None:
        self.is_compressed = path.endswith(".zst")
        self._file = open(path, "rb", buffering=0)  # noqa: SIM115
        self.size = os.fstat(self._file.fileno()).st_size

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def chunks(self, start: int = 0, end: int | None = None) -> Iterator[bytes]:
        """Up to the size that the file had when opened, so that two passes see the same bytes."""
        if not self.is_compressed:
            stop = self.size if end is None else min(end, self.size)
            while start < stop and (chunk := os.pread(self._file.fileno(), min(CHUNK_BYTES, stop - start), start)):
                start += len(chunk)
                yield chunk
            return
        self._file.seek(0)
        reader = zstandard.ZstdDecompressor().stream_reader(self._file, read_across_frames=True, closefd=False)
        try:
            reader.seek(start)
            while chunk := reader.read(CHUNK_BYTES if end is None else min(CHUNK_BYTES, end - reader.tell())):
                yield chunk
        except zstandard.ZstdError as error:
            raise MmwdError(
                tr("It is not a whole zstd file ({error}). Replace it with a good copy.", error=error)
            ) from error

    def crc(self, start: int, end: int, crc: int = 0) -> int:
        for chunk in self.chunks(start, end):
            crc = zlib.crc32(chunk, crc)
        return crc

    def edges(self, offset: int) -> int:
        """A hash of the head and of the seam before `offset`: cheap proof that a file was only appended to."""
        if self.is_compressed:
            return 0
        return self.crc(max(0, offset - _EDGE_BYTES), offset, self.crc(0, min(offset, _EDGE_BYTES)))
