"""Commands that find, read and restore sessions."""

from collections.abc import Callable
from typing import TypeVar

import click

from mmwd.cli.client import ask
from mmwd.cli.output import Json, json_option, local_time, print_json, print_table, recalled, safe, say, styled, warn
from mmwd.texts import plural, tr, translatable

F = TypeVar("F", bound=Callable[..., None])
_FOLDED_LINES = 12
_ROLE_COLOURS = {"user": "green", "assistant": "cyan", "note": "magenta"}
_FLAGS = (translatable("stale"), translatable("hidden"), translatable("overruled"), translatable("headless"))

branch_option = click.option(
    "--branch", type=click.IntRange(1), help="Which version, if it has several; 1 is the latest."
)


def filter_options(command: F) -> F:
    for name, meaning in (
        ("until", "Up to this day or time."),
        ("since", "From this day or time on: 2026-05-23, 7d, yesterday."),
        ("device", "A device's name."),
        ("client", "A client, such as claude or codex."),
        ("project", "A project's name, or its folder."),
    ):
        command = click.option(f"--{name}", default="", help=meaning)(command)
    return command


def echo_recalled(text: str) -> None:
    click.echo(recalled(text))


def hit_text(hit: Json) -> str:
    marks = [tr(flag) for flag in _FLAGS if hit.get(flag)]
    marks += [tr("conflict with {conflict}", conflict=", ".join(hit["conflict"]))] if hit.get("conflict") else []
    marks += [tr("sub-agent of {parent}", parent=hit["parent"][:8])] if hit.get("agent") else []
    labels = [f"{name} {hit[name]}" for name in ("fact_key", "workspace") if hit.get(name, "default") != "default"]
    where = [hit["project"], f"{hit['client']}@{hit['device']}", *labels]
    head = f"{styled(hit['role'], fg=_ROLE_COLOURS.get(hit['role']), bold=True)} {local_time(hit['when'])}"
    ids = tr("{id}  session {session}", id=hit["id"], session=hit["session"]) if hit["session"] else hit["id"]
    text = safe(hit["text"]).replace("\n", "\n  ")
    flags = "".join(styled(f" [{mark}]", fg="yellow") for mark in marks)
    return f"{head}  {styled('  '.join(filter(None, where)), dim=True)}{flags}\n  {text}\n  {styled(ids, dim=True)}"


def _remark(answer: Json) -> None:
    if "incomplete" in answer:
        warn(tr("{incomplete} `mmwctl sync` waits for it.", incomplete=answer["incomplete"]))


@click.command()
@click.argument("query", nargs=-1, required=True)
@click.option("--limit", default=10, type=click.IntRange(1, 1000), show_default=True)
@filter_options
@click.option("--role", default="", help="user, assistant, thinking, summary, tool, tool_input, tool_output or note.")
@click.option("--workspace", default="", help="Leave out the notes of other workspaces.")
@json_option
def search(query: tuple[str, ...], limit: int, as_json: bool, **filters: str) -> None:
    """Search sessions and notes.

    \b
    mmwctl search why did we drop the cache last week
    mmwctl search '"connection reset by peer"' --role tool
    mmwctl search -- --force-with-lease
    """
    answer = ask("search", query=" ".join(query), limit=limit, filters=filters)
    if as_json:
        print_json(answer)
        return
    echo_recalled("\n\n".join(map(hit_text, answer["hits"])) or tr("No hits."))
    _remark(answer)


@click.command()
@click.option("--limit", type=click.IntRange(1))
@filter_options
@json_option
def sessions(limit: int | None, as_json: bool, **filters: str) -> None:
    """List sessions, the latest first.

    \b
    mmwctl sessions --project shop --since 7d
    mmwctl sessions --client codex --limit 5 --json
    """
    answer = ask("sessions", limit=limit, filters=filters)
    if as_json:
        print_json(answer)
        return
    rows = [
        (
            # Codex's ids begin with the time, so eight characters are too few.
            each["session"][: 18 if each["client"] == "codex" else 8],
            local_time(each["updated"]),
            each["client"],
            each["project"].rpartition("/")[2][:20],
            each["messages"],
            tr("[sub-agent] ") * each["is_agent"]
            + f"[{tr('headless')}] " * each["is_headless"]
            + f"[{plural('branch|branches', each['branches'])}] " * (each["branches"] > 1)
            + each["title"],
        )
        for each in answer["sessions"]
    ]
    if rows:
        print_table(("ID", tr("UPDATED"), tr("CLIENT"), tr("PROJECT"), tr("MSGS"), tr("TITLE")), rows, echo_recalled)
    else:
        say(tr("No sessions."))
    _remark(answer)


def about_text(about: Json) -> str:
    facts = [
        about["client"],
        about["project"],
        tr("on {devices}", devices=", ".join(about["devices"])),
        local_time(about["started"]),
    ]
    facts += [plural("branch|branches", about["branches"])] if about["branches"] > 1 else []
    if parent := about["parent"]:
        facts.append(
            tr("sub-agent of {parent}", parent=parent) if about["is_agent"] else tr("fork of {parent}", parent=parent)
        )
    return tr("Session {session}: {value}", session=about["session"], value=", ".join(filter(None, facts)))


def _message_text(message: Json, page: Json, is_full: bool) -> str:
    lines = safe(message["text"]).strip("\n").split("\n")
    if not is_full and message["role"].startswith("tool") and message["id"] != page["focus"]:
        folded = (
            [f"… {plural('more line|more lines', len(lines) - _FOLDED_LINES)}"] if len(lines) > _FOLDED_LINES else []
        )
        lines = [line if len(line) < 400 else f"{line[:400]}…" for line in lines[:_FOLDED_LINES]] + folded
    who = styled(
        f"{message['role']} {message.get('tool', '')}".strip(), fg=_ROLE_COLOURS.get(message["role"]), bold=True
    )
    head = f"\n{who} {styled(local_time(message['when']) + '  ' + message['id'], dim=True)}"
    fork = [styled(tr("(another branch goes on from here; see --branch)"), fg="yellow")] * (
        message["id"] in page["forks"]
    )
    return "\n  ".join([head, *lines, *fork])


@click.command()
@click.argument("id")
@branch_option
@click.option("--around", default=5, type=click.IntRange(0, 500), help="For a hit: messages on each side.")
@click.option("--full", is_flag=True, help="Do not fold long tool input and output.")
@json_option
def show(id: str, branch: int | None, around: int, full: bool, as_json: bool) -> None:
    """Read a session (the start of its id will do), a hit in its context, or a note.

    \b
    mmwctl show 9855c958
    mmwctl show 9855c958 --branch 2 --full
    """
    pages: list[Json] = []

    def take(page: Json) -> None:
        if not as_json:
            head = [] if pages else [styled(page["about"]["title"], bold=True), safe(about_text(page["about"]))]
            echo_recalled("\n".join([*head, *(_message_text(message, page, full) for message in page.pop("messages"))]))
        pages.append(page)

    answer = ask("show", id=id, branch=branch or 1, around=around, on_part=take)
    if pages and pages[0]["has_oversized"]:
        warn(tr("Records too long to show are left out. `mmwctl export --format jsonl` has them."))
    if as_json and pages:
        messages = [message for page in pages for message in page["messages"]]
        forks = [each for page in pages for each in page["forks"]]
        print_json({**pages[0]["about"], "messages": messages, "forks": forks, "files": dict(pages[0]["files"])})
    elif as_json:
        print_json(answer)
    elif not pages:
        echo_recalled("\n\n".join(map(hit_text, answer["notes"])))
    else:
        for name, first in pages[0]["files"]:
            say(tr("\nAlso {name}: mmwctl show {first} --around 500", name=name, first=first))


@click.command()
@click.argument("id")
@click.option(
    "--cwd", type=click.Path(exists=True, file_okay=False, resolve_path=True), help="The checkout to resume in."
)
@branch_option
@json_option
def restore(id: str, cwd: str | None, branch: int | None, as_json: bool) -> None:
    """Put a session where its client looks for it, and print the command that resumes it.

    \b
    mmwctl restore 9855c958
    mmwctl restore 9855c958 --cwd ~/work/shop    in another checkout
    """
    restored = ask("restore", id=id, folder=cwd or "", branch=branch)
    if as_json:
        print_json(restored)
        return
    say(
        tr(
            "Restored {files} of session {session}, from {device}.",
            files=plural("file|files", len(restored["files"])),
            session=restored["session"],
            device=restored["device"],
        )
    )
    for remark in restored["remarks"]:
        warn(remark)
    say(tr("Resume it with:\n\n  {command}", command=restored["command"]))


COMMANDS = [search, sessions, show, restore]
