"""The command that writes a session out, for people or as its client's own file."""

import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

import click

from mmwd.cli.client import ask
from mmwd.cli.commands.finding import about_text, branch_option, echo_recalled, remarks_on, show
from mmwd.cli.output import Json, is_read_by_model, json_option, safe, warn
from mmwd.errors import MmwdError, UsageError
from mmwd.texts import size, tr

Write = Callable[[bytes], object]


def warn_of_losses(losses: list[Json]) -> None:
    if losses:
        warn(
            tr(
                "This session has damaged parts: {size} of it are lost, and blank lines stand in their place. "
                "`mmwctl verify --repair` mends what the source file or the hub still has.",
                size=size(sum(each["size"] for each in losses)),
            )
        )


def _markdown(message: Json) -> str:
    text = safe(message["text"]).strip("\n")
    if message["role"].startswith("tool"):
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
        text = f"{fence}\n{text}\n{fence}"
    else:  # Outside code, markup in the text stays text when the file is rendered.
        pieces = re.split(r"(^```.*?^```|`[^`\n]+`)", text, flags=re.MULTILINE | re.DOTALL)
        pieces[::2] = [re.sub(r"<|!(?=\[)", r"\\\g<0>", piece) for piece in pieces[::2]]
        text = "".join(pieces)
    who = f"{message['role'].replace('_', ' ').capitalize()} {safe(message.get('tool', ''))}".strip()
    return f"\n## {who} ({', '.join([message['when'], *remarks_on(message)])})\n\n{text}"


def _write_markdown(id: str, branch: int, write: Write) -> None:
    def take(page: Json) -> None:
        title = re.sub(r"[<\[]", r"\\\g<0>", page["about"]["title"] or tr("Session"))
        head = [] if page["earlier"] else [safe(f"# {title}\n\n{about_text(page['about'])}")]
        write("\n".join([*head, *map(_markdown, page["messages"]), ""]).encode())

    for note in ask("show", id=id, branch=branch, around=500, on_part=take).get("notes", ()):
        write(f"{_markdown(note)}\n".encode())


def _print(data: bytes) -> None:
    if is_read_by_model():
        echo_recalled(data.decode().removesuffix("\n"))
    else:
        click.echo(safe(data.decode(errors="replace")) if sys.stdout.isatty() else data, nl=False)


@contextmanager
def _new_file(path: str) -> Iterator[Write]:
    """It is private, replaces nothing, and is removed if the export fails."""
    try:
        with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            try:
                yield file.write
                file.flush()
            except BaseException:
                os.remove(path)
                raise
    except OSError as error:
        raise MmwdError(
            tr("Cannot write {path}: {reason}. Choose another --output.", path=path, reason=error.strerror)
        ) from error


@click.command()
@click.argument("id")
@click.option("--format", "form", type=click.Choice(["markdown", "jsonl"], case_sensitive=False), default="markdown")
@click.option("--file", default="", help="With jsonl: a sub-agent or side file, as `show` names it.")
@click.option("--output", "-o", type=click.Path(dir_okay=False), help="Write it to this new file.")
@branch_option
@json_option
def export(id: str, form: str, file: str, output: str | None, branch: int | None, as_json: bool) -> None:
    """Print a session. As jsonl it is the client's own file, byte for byte but for masks.

    \b
    mmwctl export 9855c958 > session.md
    mmwctl export 9855c958 --format jsonl -o session.jsonl
    """
    from binascii import a2b_base64

    is_exact = form == "jsonl" or bool(file)
    if as_json and not is_exact:
        if output:
            raise UsageError(tr("--output writes markdown or jsonl. Leave out --json."))
        click.get_current_context().invoke(show, id=id, branch=branch, around=500, as_json=True)
        warn_of_losses(ask("lost", id=id)["losses"])
        return
    if is_exact and not output and is_read_by_model():  # Marks would spoil the file.
        raise UsageError(tr("What a model's shell prints is captured again. Write it to a file, with --output."))
    with _new_file(output) if output else nullcontext(_print) as write:
        if is_exact:
            ask("export", id=id, branch=branch or 1, file=file, on_part=lambda part: write(a2b_base64(part)))
        else:
            _write_markdown(id, branch or 1, write)
    lost = ask("lost", id=id)["losses"]  # Only now, since damage is found by reading.
    warn_of_losses([each for each in lost if each["file"] == file or not is_exact])


COMMANDS = [export]
