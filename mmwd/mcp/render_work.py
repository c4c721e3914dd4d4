"""Outlines, blame and recent work, as compact text for a model."""

from collections.abc import Iterable

from mmwd.mcp.render import by, minute, place_of, session_line
from mmwd.memory.browse.standing import Failure, Standing
from mmwd.memory.browse.views import excerpt
from mmwd.memory.browse.work.blame import Blame, Blamed
from mmwd.memory.browse.work.outline import TEXT_CHARACTERS, Outline, TurnOutline

OUTLINE_CHARACTERS = 7400  # With the marks around it and a remark of the host's, an answer stays within 8,000.
OUTLINE_TURNS = 60
_NARROWEST = 20
_ENDINGS = {
    "answered": "",
    "unfinished": "[no final answer] ",
    "continued": "[still running at the next prompt] ",
    "interrupted": "[interrupted] ",
    "refused": "[user refused a call] ",
    "failed": "[API error] ",
}
_LEFT = {
    "unfinished": "the last prompt got no final answer",
    "interrupted": "the user interrupted the last turn",
    "refused": "the user refused a call",
    "failed": "the last turn ended in an API error",
}
_BY_NUMBER = (
    "(The file was not at hand, so lines are numbered as after its last recorded change. Give text to be exact.)"
)


def _listed(head: str, items: Iterable[str], room: int, separator: str = ", ") -> list[str]:
    """As many as fit."""
    items, shown = list(items), list[str]()
    for item in items:
        if (room := room - len(item) - len(separator)) < 0:
            break
        shown.append(item)
    more = [f"and {len(items) - len(shown)} more"] * (len(shown) < len(items))
    return [f"{head} ({len(items)}):{separator.lstrip(',;')}{separator.join(shown + more)}"] if items else []


def _left_behind(outline: Outline) -> list[str]:
    files = (
        excerpt(each.path, 200)
        + (f" x{each.edits}" if each.edits > 1 else "")
        + " (deleted)" * (each.kind == "deleted")
        + " (undone turn)" * each.undone
        for each in outline.files
    )
    return [
        *_listed("Changed files", files, 1100),
        *_listed(
            "Commits", (f"{each.commit[:12]} {excerpt(each.subject, 80)}" for each in outline.commits), 550, "\n  "
        ),
        *_listed("Pull requests", outline.pull_requests, 200),
        *_listed(
            "Open todos",
            (excerpt(each.text, 100) + " (in progress)" * (each.status == "in_progress") for each in outline.todos),
            500,
            "\n  ",
        ),
        *_listed("Sub-agents", (f"{each.id} {excerpt(each.title, 50)}" for each in outline.agents), 400, "; "),
    ]


def _turn(turn: TurnOutline, width: int, day: str) -> str:
    counts = {"calls": turn.calls, "failed": turn.failures, "files": turn.files, "images": turn.images}
    facts = ", ".join(
        f"{count} {name.removesuffix('s') if count == 1 else name}" for name, count in counts.items() if count
    )
    flags = "[undone] " * turn.undone + "[copied] " * turn.copied
    when = turn.when[11:16] if turn.when[:10] == day else minute(turn.when)
    lines = [f"{turn.number}. {turn.id} {when} {flags}{excerpt(turn.prompt, width) or '(no prompt)'}"]
    lines += [f"  typed meanwhile: {excerpt(' / '.join(turn.waiting), width)}"] * bool(turn.waiting)
    said = f"last said: {turn.answer}" if turn.answer and turn.ending != "answered" else turn.answer
    trouble = (
        f"last failed: {turn.trouble}"
        if turn.trouble and turn.ending in ("unfinished", "interrupted")
        else turn.trouble
    )
    told = "; ".join(filter(None, [excerpt(trouble, width // 2), excerpt(said, width)]))
    return "\n".join([*lines, f"  -> {f'({facts}) ' if facts else ''}{_ENDINGS[turn.ending]}{told}".rstrip()])


def _turns(outline: Outline, turns: list[TurnOutline], width: int) -> list[str]:
    """The last gets more room, since it tells where the work stands."""
    lines, before = [], None
    for turn in turns:
        if before and turn.number > before.number + 1:
            lines.append(f"(turns {before.number + 1} to {turn.number - 1}: outline with start={before.number + 1})")
        lines.append(
            _turn(turn, 2 * width if turn.number == outline.total else width, before.when[:10] if before else "")
        )
        before = turn
    return lines


def outline_lines(outline: Outline) -> list[str]:
    """The texts share whatever room is left, and the longest are cut first."""
    head, tail, turns = (
        [session_line(outline.about), f"Title: {excerpt(outline.about.title, 150)}"],
        _left_behind(outline),
        outline.turns,
    )

    def fitted(width: int) -> list[str] | None:
        lines = [*head, *_turns(outline, turns, width), *tail]
        return lines if sum(len(line) + 1 for line in lines) <= OUTLINE_CHARACTERS else None

    while not (best := fitted(_NARROWEST)) and len(turns) > 2:
        turns = [*turns[:-2], turns[-1]]
    low, high = _NARROWEST, TEXT_CHARACTERS // 2
    while high - low > _NARROWEST // 2:
        lines = fitted(middle := (low + high) // 2)
        best, low, high = (lines, middle, high) if lines else (best, low, middle)
    return best or head


def _blamed(each: Blamed) -> str:
    what = f"commit {each.commit} {each.subject}" if each.commit else f"{each.kind} {excerpt(each.path, 300)}"
    flags = (
        (f" x{each.edits}" if each.edits > 1 else "")
        + " [by a sub-agent]" * bool(each.agent)
        + " [turn undone]" * each.undone
    )
    lines = [
        f"{each.id} {minute(each.when)} {what}{flags}{by(each.author)}",
        f"  {place_of(each.project, each.client, each.device)} session {each.session}: {excerpt(each.title, 60)}",
        f"  asked ({each.prompt_id}): {excerpt(each.prompt, 240)}" if each.prompt else "",
        f"  ended with: {excerpt(each.answer, 240)}" if each.answer else "",
    ]
    return "\n".join(filter(None, lines))


def blame_lines(blame: Blame) -> list[str]:
    more = [f"({blame.more} earlier: raise limit)"] * bool(blame.more)
    return [*map(_blamed, blame.changes), *more, *[_BY_NUMBER] * (blame.line_found_by == "number")]


def _failed(failure: Failure, width: int) -> str:
    code = f" (exit {failure.exit_code})" if failure.exit_code else ""
    command, complaint = excerpt(failure.command, width // 3), excerpt(failure.complaint, width // 2)
    return f"failed ({failure.id}): {command}{code}: {complaint}"


def standing_lines(standing: Standing, width: int) -> list[str]:
    """No text is longer than `width`."""
    about, goal, asked, answer, failure = (
        standing.about,
        standing.goal,
        standing.asked,
        standing.answer,
        standing.failure,
    )
    is_named = not goal or excerpt(about.title, 30)[:25] not in goal.text
    where = place_of(about.project, about.client, "+".join(about.devices))
    facts = [minute(about.updated), where, f"on {excerpt(about.git_branch, 40)}" * bool(about.git_branch)]
    title = f"{excerpt(about.title, 60)} | " * bool(is_named and about.title)
    head = f"# {title}{' '.join(filter(None, facts))} session {about.session}{' [headless]' * about.is_headless}"
    commits = (f"{each.commit[:7]} {excerpt(each.subject, 50)}" for each in reversed(standing.commits))
    left = [
        *filter(None, [" ".join([_LEFT.get(about.ending, ""), excerpt(standing.trouble, width // 2)]).strip()]),
        *(f"never sent: {excerpt(each, width // 2)}" for each in standing.waiting[:2]),
        *_listed("todos", (excerpt(each.text, width // 2) for each in standing.todos), width, "; "),
        *[f"asked the user: {excerpt(standing.question, width // 2)}"] * bool(standing.question),
    ]
    said = "done" if about.ending == "answered" else "last said"
    lines = [
        goal and f"goal: {excerpt(goal.text, 2 * width // 3)}",
        asked and f"last asked: {excerpt(asked.text, 2 * width // 3)}",
        answer and f"{said} ({answer.id}): {excerpt(answer.text, width)}",
        *_listed("changed", standing.files, width // 2),
        *_listed("commits", commits, width // 2, "; "),
        *_listed("pull requests", standing.pull_requests, width // 2),
        failure and _failed(failure, width),
        f"open: {'; '.join(left)}" * bool(left),
    ]
    return [head + by(standing.author), *(f" {line}" for line in lines if line)]
