"""Printing. Transcript text must never act on the terminal that shows it."""

import json
import os
import re
import sys
from collections.abc import Callable, Container, Sequence
from datetime import datetime
from typing import Any

import click

from mmwd.errors import MmwdError
from mmwd.texts import size, tr

Json = dict[str, Any]
_COLOUR_CODES = re.compile(r"\x1b\[[0-9;]*m")
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_MODEL_SHELLS = (
    "CLAUDECODE",
    "CODEX_THREAD_ID",
    "CODEX_SANDBOX",
    "GEMINI_CLI",
    "OPENCODE",
    "COPILOT_AGENT_SESSION_ID",
    "QWEN_CODE",
    "PI_CODING_AGENT",
    "KILO",
)
_MARKED_PIECE = r"(?s).{1,24000}(?:\n|\Z)|.{24000}"  # One pair of marks reaches only so far.
_RECALLED_KEYS = ("text", "title", "titles", "prompt", "waiting", "answer", "trouble", "subject", "distinction")

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
_LAST_COLUMN = 40


def safe(text: str) -> str:
    return _CONTROLS.sub("\ufffd", _COLOUR_CODES.sub("", text).replace("\r\n", "\n"))


def styled(text: str, **style: Any) -> str:
    return safe(text) if os.environ.get("NO_COLOR") else click.style(safe(text), **style)


def say(text: str = "") -> None:
    click.echo(safe(text))


def warn(text: str) -> None:
    click.echo(styled(text, fg="yellow"), err=True)


def is_read_by_model() -> bool:
    return any(name in os.environ for name in _MODEL_SHELLS) and not sys.stdout.isatty()


def recalled(text: str) -> str:
    """When a model runs the command, text from the memory is marked, so that capture does not keep it again."""
    if not is_read_by_model():
        return text
    from mmwd.masking import mark_recalled

    pieces = re.findall(_MARKED_PIECE, click.unstyle(text))
    return "\n".join(mark_recalled(piece.removesuffix("\n")) for piece in pieces)


def _with_marks(value: object, key: str = "") -> object:
    """Each string has marks of its own, so they stay with it through a filter such as jq."""
    if isinstance(value, dict):
        return {name: _with_marks(each, name) for name, each in value.items()}
    if isinstance(value, list):
        return [_with_marks(each, key) for each in value]
    return recalled(value) if value and isinstance(value, str) and key in _RECALLED_KEYS else value


def print_json(value: object) -> None:
    value = _with_marks(value) if is_read_by_model() else value
    text = json.dumps(value, ensure_ascii=False, indent=1 if sys.stdout.isatty() else None)
    click.echo(_CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", text).encode())


def local_time(iso: str | None, *, seconds: bool = False) -> str:
    form = "%Y-%m-%d %H:%M:%S" if seconds else "%Y-%m-%d %H:%M"
    return datetime.fromisoformat(iso).astimezone().strftime(form) if iso else tr("never")


def print_table(
    heads: Sequence[str],
    rows: Sequence[Sequence[object]],
    echo: Callable[[str], None] = click.echo,
    right: Container[int] = (),
) -> None:
    """The columns in `right` hold numbers.

    The last gets the width that is left, or a line of its own if that is little.
    """
    cells = [[" ".join(safe(str(cell)).split()) for cell in row] for row in (heads, *rows)]
    widths = [max(len(row[column]) for row in cells) for column in range(len(heads))]
    room = (os.get_terminal_size().columns or 80) if sys.stdout.isatty() else sys.maxsize
    is_narrow = room - sum(width + 2 for width in widths[:-1]) < min(widths[-1], _LAST_COLUMN)

    def text_of(row: list[str]) -> str:
        padded = [(cell.rjust if at in right else cell.ljust)(widths[at]) for at, cell in enumerate(row)]
        lines = ["  ".join(padded[:-1]), f"  {row[-1]}"] if is_narrow else ["  ".join(padded)]
        return "\n".join(
            line if len(line) <= room else f"{line[: room - 1]}…" for line in map(str.rstrip, lines) if line
        )

    echo("\n".join([styled(text_of(cells[0]), bold=True), *map(text_of, cells[1:])]))


def require_terminal(refusal: str) -> None:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise MmwdError(refusal)


def say_losses(losses: list[Json]) -> None:
    if losses:
        say(tr("These parts are lost. The rest of each session is kept."))
    for each in losses:
        span = tr("all {size}", size=size(each["size"]))
        if each["size"] < each["file_size"]:
            span = tr("{size} from offset {start:,}", size=size(each["size"]), start=each["start"])
        times = [
            *([tr("after {time}", time=local_time(each["after"]))] if each["after"] else []),
            *([tr("before {time}", time=local_time(each["before"]))] if each["before"] else []),
        ]
        say("  ".join(["", *filter(None, [each["session"], each["file"], each["project"]]), ", ".join([span, *times])]))
