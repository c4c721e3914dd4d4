"""Commands that tell what was done: outline, blame and stats."""

from collections.abc import Iterator

import click

from mmwd.cli.client import ask
from mmwd.cli.commands.finding import about_text, branch_option, by_colleague, echo_recalled, filter_options, remark
from mmwd.cli.output import Json, json_option, local_time, print_json, print_table, safe, say, styled, warn
from mmwd.texts import number, plural, tr, translatable
from mmwd.work_words import ENDINGS

_PROMPT_CHARACTERS, _ANSWER_CHARACTERS = 300, 400
_KINDS = {"written": translatable("wrote"), "edited": translatable("edited"), "deleted": translatable("deleted")}
_DIMENSIONS = {
    "day": translatable("DAY"),
    "project": translatable("PROJECT"),
    "client": translatable("CLIENT"),
    "model": translatable("MODEL"),
    "device": translatable("DEVICE"),
}
_AMOUNTS = {
    "sessions": translatable("SESSIONS"),
    "tokens": translatable("TOKENS"),
    "input": translatable("INPUT"),
    "cache_read": translatable("CACHE READ"),
    "cache_write": translatable("CACHE WRITE"),
    "output": translatable("OUTPUT"),
}


def _cut(text: str, limit: int) -> str:
    return safe(text if len(text) <= limit else f"{text[: limit - 1].rstrip()}…")


def _flags(*flags: str) -> str:
    return "".join(styled(f" [{each}]", fg="yellow") for each in flags if each)


def _turn_lines(turn: Json) -> Iterator[str]:
    facts = [
        plural("call|calls", turn["calls"]) * bool(turn["calls"]),
        tr("{count} failed", count=turn["failures"]) * bool(turn["failures"]),
        plural("file|files", turn["files"]) * bool(turn["files"]),
        plural("image|images", turn["images"]) * bool(turn["images"]),
    ]
    head = styled(
        "  ".join(filter(None, [local_time(turn["when"]), turn["id"], ", ".join(filter(None, facts))])), dim=True
    )
    yield f"\n{turn['number']}. {head}{_flags(tr('undone') * turn['undone'], tr('copied') * turn['copied'])}"
    yield f"  {styled(_cut(turn['prompt'], _PROMPT_CHARACTERS) or tr('(no prompt)'), bold=True)}"
    for text in turn["waiting"]:
        yield f"  + {styled(_cut(text, _PROMPT_CHARACTERS), bold=True)}{_flags(tr('typed meanwhile'))}"
    if turn["answer"]:
        yield f"  → {_cut(turn['answer'], _ANSWER_CHARACTERS)}"
    if turn["ending"] != "answered":
        is_cause = turn["ending"] in ("refused", "failed") or not turn["trouble"]
        trouble = turn["trouble"] if is_cause else tr("last failed: {call}", call=turn["trouble"])
        yield f" {_flags(tr(ENDINGS[turn['ending']]))} {safe(trouble)}".rstrip()


def _section(title: str, lines: list[str]) -> list[str]:
    return [styled(f"\n{title}", bold=True), *(f"  {safe(line)}" for line in lines)] if lines else []


def _file_line(file: Json) -> str:
    notes = [tr(_KINDS[file["kind"]]), f"×{file['edits']}" * (file["edits"] > 1), tr("undone") * file["undone"]]
    return f"{file['path']}  ({' '.join(filter(None, notes))})"


@click.command()
@click.argument("id")
@branch_option
@json_option
def outline(id: str, branch: int | None, as_json: bool) -> None:
    """Skim a session: each prompt with how its turn ended, then changed files, commits and open todos.

    \b
    mmwctl outline 9855c958
    """
    made = ask("outline", id=id, branch=branch or 1)
    if as_json:
        print_json(made)
        return
    lines = [
        styled(made["about"]["title"], bold=True),
        safe(about_text(made["about"])),
        *(line for turn in made["turns"] for line in _turn_lines(turn)),
        *_section(tr("Changed files"), list(map(_file_line, made["files"]))),
        *_section(tr("Commits"), [f"{each['commit']} {each['subject']}" for each in made["commits"]]),
        *_section(tr("Pull requests"), made["pull_requests"]),
        *_section(tr("Open todos"), [each["text"] for each in made["todos"]]),
        *_section(tr("Sub-agents"), [f"{each['id']}  {each['title']}" for each in made["agents"]]),
    ]
    echo_recalled("\n".join(lines))


def _blamed_text(each: Json) -> str:
    what = f"{each['commit']} {each['subject']}" if each["commit"] else f"{tr(_KINDS[each['kind']])} {each['path']}"
    where = [each["project"], each["git_branch"], f"{each['client']}@{each['device']}"]
    lines = [
        f"{local_time(each['when'])}  {styled(what, bold=True)}{f' ×{count}' if (count := each['edits']) > 1 else ''}"
        + _flags(tr("sub-agent") * bool(each["agent"]), tr("undone") * each["undone"])
        + by_colleague(each),
        f"  {_cut(each['prompt'], _PROMPT_CHARACTERS)}" if each["prompt"] else "",
        f"  → {_cut(each['answer'], _PROMPT_CHARACTERS)}" if each["answer"] else "",
        styled(
            "  ".join(
                ["", tr("{id}  session {session}", id=each["id"], session=each["session"]), *filter(None, where)]
            ),
            dim=True,
        ),
    ]
    return "\n".join(filter(None, lines))


@click.command()
@click.argument("target")
@click.option("--limit", type=click.IntRange(1))
@json_option
def blame(target: str, limit: int | None, as_json: bool) -> None:
    """Show the turns that changed a file or a line, or made a commit, on any machine and client.

    \b
    mmwctl blame cart/total.py
    mmwctl blame cart/total.py:42
    mmwctl blame 9f2c41d
    """
    answer = ask("blame", target=target, limit=limit)
    if as_json:
        print_json(answer)
        return
    echo_recalled("\n\n".join(map(_blamed_text, answer["changes"])) or tr("No session is known to have changed that."))
    if answer["more"]:
        say(tr("\nEarlier ones, beyond --limit: {count}.", count=number(answer["more"])))
    if answer["changes"] and answer["line_found_by"] == "number":
        warn(tr("The line was followed by its number, as the file was after its last recorded change."))
    remark(answer)


@click.command()
@click.option("--by", type=click.Choice(list(_DIMENSIONS), case_sensitive=False), default="day", show_default=True)
@filter_options
@json_option
def stats(by: str, as_json: bool, **filters: str) -> None:
    """Count sessions and tokens. What forks and sub-agents repeat counts once.

    \b
    mmwctl stats --since 30d
    mmwctl stats --by model --project shop
    """
    answer = ask("stats", by=by, filters=filters)
    if as_json:
        print_json(answer)
        return
    if answer["rows"]:
        rows = [*answer["rows"], answer["total"] | {"key": tr("Total")}]
        heads, amounts = (
            [tr(each) for each in _AMOUNTS.values()],
            [[number(row[name]) for name in _AMOUNTS] for row in rows],
        )
        print_table(
            [tr(_DIMENSIONS[by]), *heads],
            [[row["key"] or "–", *cells] for row, cells in zip(rows, amounts, strict=True)],
            right=range(1, 1 + len(heads)),
        )
    else:
        say(tr("No sessions."))
    remark(answer)


COMMANDS = [outline, blame, stats]
