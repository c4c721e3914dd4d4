"""Take pieces out of an archive and put them into one. Both ends of the wire use this."""

import msgspec

from mmwd.clients import Stream
from mmwd.errors import MmwdError
from mmwd.memory.store.frames import Block, cut, unpack
from mmwd.memory.store.model import Branch, Position, Session, Writer, check_names
from mmwd.memory.store.store import Store
from mmwd.sync.wire import MAX_MASKS, MAX_UNPACKED_BYTES, Piece
from mmwd.texts import tr

BATCH_BYTES = 4 << 20
_BATCH_UNPACKED_BYTES = MAX_UNPACKED_BYTES // 4
_PIECE_OVERHEAD = 400
_MAX_FOLDERS = 1000  # Beyond this many, a session takes no more from another copy.


class TooLargeError(MmwdError):
    pass


class Budget:
    """The room left in one batch, on the wire and once unpacked."""

    def __init__(self, size: int = BATCH_BYTES) -> None:
        self.size = self.packed = size
        self.unpacked = _BATCH_UNPACKED_BYTES

    @property
    def is_spent(self) -> bool:
        return self.packed <= 0 or self.unpacked <= 0

    def take(self, packed: int, unpacked: int) -> bool:
        """The first thing always fits, or nothing would ever move."""
        if packed > self.packed and self.packed < self.size:
            self.packed = 0
            return False
        self.packed -= packed
        self.unpacked -= unpacked
        return True


def read_piece(
    store: Store, session: Session, branch: Branch, at: Position, end: int, names: dict[str, str], budget: Budget
) -> tuple[Piece, int] | None:
    """A branch's own bytes from `at` towards `end`, as far as the budget goes; and where they stop."""
    frames: list[bytes] = []
    rules = store.masks.rules()
    offset, overhead = at.offset, _PIECE_OVERHEAD * (1 + len(session.folders))
    for frame, content in store.archive.frames(branch.id, offset, end):
        stop = min(end, frame.start + frame.size)
        parts = [(frame.packed, frame.size)]
        if stop - offset < frame.size or len(frame.packed) > budget.size:
            data = content[offset - frame.start : stop - frame.start]
            parts = [(block.pack(), len(block.data)) for block in cut(data, budget.size)]
        for packed, size in parts:
            if budget.is_spent or not budget.take(len(packed) + (0 if frames else overhead), size):
                break
            frames.append(packed)
            offset += size
        if budget.is_spent:
            break
    if not frames:
        return None
    piece = Piece(
        session,
        branch.name,
        *at,
        branch.device,
        names.get(branch.device, ""),
        branch.updated,
        branch.written,
        msgspec.json.decode(branch.masked),
        frames,
        rules,
        store.masks.between(branch.id, at.offset, offset)[:MAX_MASKS],
    )
    return piece, offset


class Unpacker:
    """Bounds what one batch may unpack to."""

    def __init__(self) -> None:
        self._left = MAX_UNPACKED_BYTES

    def blocks(self, piece: Piece) -> list[Block]:
        blocks = []
        for packed in piece.frames:
            blocks.append(Block(unpack(packed), packed))
            self._left -= len(blocks[-1].data)
            if self._left < 0:
                raise TooLargeError(
                    tr(
                        "A batch may unpack to {max_unpacked_bytes} MiB. Send smaller ones.",
                        max_unpacked_bytes=MAX_UNPACKED_BYTES >> 20,
                    )
                )
        return blocks


def store_piece(store: Store, piece: Piece, blocks: list[Block], at: Position, source: str) -> Position:
    stream = Stream(piece.session.client, piece.session.session, piece.name)
    writer = Writer(piece.device, source, piece.updated, piece.written)
    check_names(stream)
    known = store.archive.session(stream.client, stream.session)
    held = set(known.folders if known else ())
    new = [folder for folder in piece.session.folders if folder not in held]
    session = msgspec.structs.replace(piece.session, folders=tuple(new[: max(0, _MAX_FOLDERS - len(held))]))
    end = store.add_bytes(session, stream, at, blocks, writer, piece.masks, piece.rules)
    store.masks.count(end, piece.masked)
    # The hub hears of new names from the devices themselves, and passes them on with its changes.
    if piece.device_name and piece.device not in store.archive.device_names():
        store.archive.name_device(piece.device, piece.device_name)
    return end
