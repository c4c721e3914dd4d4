"""Commands that find and read sessions."""

import os
import sys
from collections.abc import Callable
from typing import TypeVar

import click

from mmwd.cli.client import ask
from mmwd.cli.output import Json, json_option, local_time, print_json, print_table, recalled, safe, say, styled, warn
from mmwd.texts import plural, size, tr, translatable
from mmwd.work_words import ENDINGS, MARKS, OUTCOMES

F = TypeVar("F", bound=Callable[..., None])
_FOLDED_LINES = 12
_SHARED_TITLE = 50
_SCREENFUL = 40
_WIDE = 110  # Columns.
_ROLE_COLOURS = {"user": "green", "assistant": "cyan", "note": "magenta"}
_FLAGS = (translatable("stale"), translatable("hidden"), translatable("overruled"))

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


def work_options(command: F) -> F:
    for name, meaning in (
        ("git-branch", "Only what was done on this git branch."),
        ("file", "Only sessions that changed this file."),
        ("session", "Only this session; the start of its id will do."),
    ):
        command = click.option(f"--{name}", default="", help=meaning)(command)
    return command


def echo_recalled(text: str) -> None:
    click.echo(recalled(text))


def by_colleague(item: Json) -> str:
    return (
        styled(f" [{tr('by {author}, a colleague', author=item['author'])}]", fg="blue") if item.get("author") else ""
    )


def hit_text(hit: Json) -> str:
    marks = [tr(flag) for flag in _FLAGS if hit.get(flag)]
    marks += [tr("conflict with {conflict}", conflict=", ".join(hit["conflict"]))] if hit.get("conflict") else []
    labels = [f"{name} {hit[name]}" for name in ("fact_key", "workspace") if hit.get(name, "default") != "default"]
    where = [hit["project"], f"{hit['client']}@{hit['device']}", *labels]
    head = f"{styled(hit['role'], fg=_ROLE_COLOURS.get(hit['role']), bold=True)} {local_time(hit['when'])}"
    ids = tr("{id}  session {session}", id=hit["id"], session=hit["session"]) if hit["session"] else hit["id"]
    text = safe(hit["text"]).replace("\n", "\n  ")
    flags = "".join(styled(f" [{mark}]", fg="yellow") for mark in marks)
    flags += by_colleague(hit)
    return f"{head}  {styled('  '.join(filter(None, where)), dim=True)}{flags}\n  {text}\n  {styled(ids, dim=True)}"


def _passage_text(hit: Json) -> str:
    who = styled(f"{hit['role']} {hit.get('tool', '')}".strip(), fg=_ROLE_COLOURS.get(hit["role"]), bold=True)
    marks = [*remarks_on(hit), *[tr("said later; may overturn the first hit")] * hit.get("later", False)]
    head = f"  {who}{''.join(styled(f' [{mark}]', fg='yellow') for mark in marks)}  {styled(hit['id'], dim=True)}"
    return "\n    ".join([head, *safe(hit["text"]).splitlines()])


def _group_text(hits: list[Json]) -> str:
    """The hits of one session under its title, or a note."""
    if (best := hits[0])["role"] == "note" or not best["session"]:
        return hit_text(best)
    marks = [tr("headless")] * best.get("headless", False)
    if best.get("parent", best["session"]) != best["session"]:
        marks.append(tr("sub-agent of {parent}", parent=best["parent"][:8]))
    title = styled(best.get("title") or tr("Untitled session"), bold=True)
    facts = [local_time(best["when"]), best["project"], f"{best['client']}@{best['device']}", best["session"]]
    head = title + "".join(styled(f" [{mark}]", fg="yellow") for mark in marks) + by_colleague(best)
    return "\n".join([head, styled("  ".join(filter(None, facts)), dim=True), *map(_passage_text, hits)])


def remark(answer: Json) -> None:
    if "missing" in answer:
        warn(answer["missing"])
    if "incomplete" in answer:
        warn(tr("{incomplete} `mmwctl sync` waits for it.", incomplete=answer["incomplete"]))


@click.command()
@click.argument("query", nargs=-1, required=True)
@click.option("--limit", default=10, type=click.IntRange(1, 1000), show_default=True)
@filter_options
@work_options
@click.option(
    "--role",
    default="",
    help="user, agent, assistant, thinking, summary, tool, tool_input, tool_output, event or note.",
)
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
    groups, is_outside_shares = answer.pop("groups"), answer.pop("is_outside_shares")
    if as_json:
        print_json(answer)
        return
    hits = {hit["id"]: hit for hit in answer["hits"]}
    echo_recalled("\n\n".join(_group_text([hits[id] for id in group]) for group in groups) or tr("No hits."))
    if is_outside_shares and not hits:
        warn(tr("Colleagues' projects were not searched. `mmwctl share` lists them, and --project names one."))
    remark(answer)


@click.command()
@click.option("--limit", type=click.IntRange(1), help="So many. Default: 40 in a terminal, and else all.")
@filter_options
@work_options
@click.option("--all", "is_whole", is_flag=True, help="Also sub-agents, headless runs and stubs.")
@json_option
def sessions(limit: int | None, is_whole: bool, as_json: bool, **filters: str) -> None:
    """List sessions, the latest first.

    \b
    mmwctl sessions --project shop --since 7d
    mmwctl sessions --client codex --limit 5 --json
    """
    is_screenful = not (limit or as_json) and sys.stdout.isatty()  # Or the latest would scroll out of sight.
    folds = not (is_whole or as_json or filters["session"])
    answer = ask("sessions", limit=_SCREENFUL + 1 if is_screenful else limit, filters=filters, folds=folds)
    has_more = is_screenful and len(answer["sessions"]) > _SCREENFUL
    if as_json:
        print_json(answer)
        return
    rows = [
        (
            each["short_id"],
            local_time(each["updated"]),
            each["client"],
            each["project"].rpartition("/")[2][:20],
            each["turns"],
            size(each["size"]),
            tr(ENDINGS[each["ending"]]) if each["ending"] else "",
            _tags(each) + _title(each),
        )
        for each in answer["sessions"][: _SCREENFUL if has_more else None]
    ]
    if rows:
        heads = "ID", tr("UPDATED"), tr("CLIENT"), tr("PROJECT"), tr("TURNS"), tr("SIZE"), tr("OUTCOME"), tr("TITLE")
        if sys.stdout.isatty() and os.get_terminal_size().columns < _WIDE:  # The title needs the room more.
            print_table((*heads[:4], heads[-1]), [(*row[:4], row[-1]) for row in rows], echo_recalled)
        else:
            print_table(heads, rows, echo_recalled, right=(4, 5))
    else:
        say(tr("No sessions."))
    if has_more:
        say(tr("These are the latest {count}. --limit lists more.", count=_SCREENFUL))
    if answer.get("folded"):
        say(tr("Sub-agents, headless runs and stubs left out: {count}. --all lists them.", count=answer["folded"]))
    remark(answer)


def _title(about: Json) -> str:
    title, more = about["title"], about["distinction"]
    return f"{title[:_SHARED_TITLE].rstrip()} … {more}" if more and more.rstrip("…") not in title else str(title)


def _tags(about: Json) -> str:
    tags = {
        tr("by {author}, a colleague", author=about["author"]): about["author"],
        tr("sub-agent"): about["is_agent"],
        tr("headless"): about["is_headless"] and not about["is_agent"],
        tr("fork"): about["parent"] and not about["is_agent"],
        plural("branch|branches", about["branches"]): about["branches"] > 1,
    }
    return "".join(f"[{tag}] " for tag, is_set in tags.items() if is_set)


def about_text(about: Json) -> str:
    facts = [
        tr("by {author}, a colleague", author=about["author"]) if about["author"] else "",
        about["client"],
        about["project"],
        about["git_branch"],
        tr("on {devices}", devices=", ".join(about["devices"])),
        local_time(about["started"]),
    ]
    facts += [plural("branch|branches", about["branches"])] if about["branches"] > 1 else []
    if parent := about["parent"]:
        facts.append(
            tr("sub-agent of {parent}", parent=parent) if about["is_agent"] else tr("fork of {parent}", parent=parent)
        )
    facts += [tr("forked as {forks}", forks=", ".join(about["forked_as"]))] if about["forked_as"] else []
    return tr("Session {session}: {value}", session=about["session"], value=", ".join(filter(None, facts)))


def remarks_on(message: Json) -> list[str]:
    """What a message's role and text do not say."""
    outcome = (
        tr(OUTCOMES[message["outcome"]])
        if message.get("outcome") in OUTCOMES and message["role"] == "tool_input"
        else ""
    )
    remarks = [
        tr(MARKS[message["kind"]]) if message["role"] == "event" else "",
        tr("run by you") * (message.get("by_person", False) and "author" not in message),
        f"{outcome} ({message['exit_code']})" if outcome and message.get("exit_code") else outcome,
        plural("image|images", message["images"]) if "images" in message else "",
        tr("typed meanwhile") * message.get("waiting", False),
        tr("sub-agent") * ("agent" in message and message["role"] != "tool_output"),
        tr("undone") * message.get("undone", False),
        tr("copied") * message.get("copied", False),
    ]
    return list(filter(None, remarks))


def _message_text(message: Json, page: Json, is_full: bool) -> str:
    lines = safe(message["text"]).strip("\n").splitlines()
    if not is_full and message["role"].startswith("tool") and message["id"] != page["focus"]:
        folded = (
            [f"… {plural('more line|more lines', len(lines) - _FOLDED_LINES)}"] if len(lines) > _FOLDED_LINES else []
        )
        lines = [line if len(line) < 400 else f"{line[:400]}…" for line in lines[:_FOLDED_LINES]] + folded
    who = styled(
        f"{message['role']} {message.get('tool', '')}".strip(), fg=_ROLE_COLOURS.get(message["role"]), bold=True
    )
    who += "".join(styled(f" [{each}]", fg="yellow") for each in remarks_on(message))
    lines += (
        [styled(tr("Its sub-agent: mmwctl show {first} --around 500", first=message["leads_to"]), dim=True)]
        if "leads_to" in message
        else []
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
@click.option("--last", default=0, type=click.IntRange(0, 500), help="Only so many messages from the end.")
@click.option("--no-tool-output", is_flag=True, help="Show calls and how they ended, without their output.")
@json_option
def show(id: str, branch: int | None, around: int, full: bool, last: int, no_tool_output: bool, as_json: bool) -> None:
    """Read a session (the start of its id will do), a hit in its context, or a note.

    \b
    mmwctl show 9855c958
    mmwctl show 9855c958 --branch 2 --full
    mmwctl show 9855c958 --last 10 --no-tool-output
    """
    pages: list[Json] = []

    def take(page: Json) -> None:
        if not as_json:
            head = [] if pages else [styled(page["about"]["title"], bold=True), safe(about_text(page["about"]))]
            echo_recalled("\n".join([*head, *(_message_text(message, page, full) for message in page.pop("messages"))]))
        pages.append(page)

    answer = ask(
        "show", id=id, branch=branch or 1, around=around, last=last, with_output=not no_tool_output, on_part=take
    )
    if pages and pages[0]["has_oversized"]:
        warn(tr("Records too long to show are left out. `mmwctl export --format jsonl` has them."))
    if as_json and pages:
        messages = [message for page in pages for message in page["messages"]]
        forks = [each for page in pages for each in page["forks"]]
        files = {each["name"]: each["first"] for each in pages[0]["files"]}
        print_json({**pages[0]["about"], "messages": messages, "forks": forks, "files": files})
    elif as_json:
        print_json(answer)
    elif not pages:
        echo_recalled("\n\n".join(map(hit_text, answer["notes"])))
    else:
        for each in pages[0]["files"]:
            name = f"{each['name']} ({each['title']})" if each["title"] else each["name"]
            echo_recalled(safe(tr("\nAlso {name}: mmwctl show {first} --around 500", name=name, first=each["first"])))


COMMANDS = [search, sessions, show]
