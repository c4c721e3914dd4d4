"""Hand matches found in a buffer to the lines that hold them."""

from collections.abc import Iterable, Iterator

Hit = tuple[int, int, int]  # Start, end, and the number of what matched.


def by_line(data: bytes, hits: Iterable[Hit], *, is_json: bool) -> Iterator[tuple[int, bytes, list[Hit]]]:
    """Group sorted hits as (the line's offset, the line, its hits counted from that offset).

    A JSON line is judged alone, so a hit that leaves it is dropped. Plain text counts as one line.
    """
    first, last = (0, -1) if is_json else (0, len(data))
    held: list[Hit] = []
    for start, end, number in hits:
        if start > last:
            if held:
                yield first, data[first:last], held
            first, last, held = data.rfind(b"\n", 0, start) + 1, data.find(b"\n", start), []
            last = len(data) if last < 0 else last
        if end <= last:
            held.append((start - first, end - first, number))
    if held:
        yield first, data[first:last], held
