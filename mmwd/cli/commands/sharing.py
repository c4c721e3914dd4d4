"""Commands that share a project with the team, and show who read it."""

from typing import TYPE_CHECKING, TypeVar

import click

from mmwd.cli.client import ask
from mmwd.cli.output import json_option, local_time, print_json, print_table, require_terminal, say, warn
from mmwd.errors import MmwdError, UsageError
from mmwd.hub.accounts import audit_words
from mmwd.texts import plural, tr

if TYPE_CHECKING:
    import msgspec

    from mmwd.sync import wire

T = TypeVar("T")
_LISTED_FOLDERS = 10


def _call(name: str, call: "msgspec.Struct", answer: type[T]) -> T:
    from mmwd.paths import StateFolder
    from mmwd.sync import linking

    return linking.call_hub(StateFolder(), name, call, answer)


def _share(call: "wire.ShareCall") -> "wire.Sharing":
    from mmwd.sync import wire

    return _call("share", call, wire.Sharing)


def _plan(project: str, sessions: tuple[str, ...], *, is_grant: bool = False) -> "wire.Plan":
    import msgspec

    from mmwd.paths import StateFolder
    from mmwd.sync import linking, wire

    linking.require_link(StateFolder())
    return msgspec.convert(ask("share_plan", project=project, sessions=sessions, is_grant=is_grant), wire.Plan)


@click.command()
@click.argument("project", default="")
@click.option("--sessions", is_flag=True, help="Its sessions too. With --undo: end only the sharing of its sessions.")
@click.option("--undo", is_flag=True, help="End the share, at once.")
@click.option(
    "--hold", multiple=True, metavar="SESSION", help="Never show this session or its forks; repeat it for more."
)
@click.option("--release", multiple=True, metavar="SESSION", help="Stop holding this session back.")
@json_option
def share(
    project: str, sessions: bool, undo: bool, hold: tuple[str, ...], release: tuple[str, ...], as_json: bool
) -> None:
    """Let your organisation read a project's notes. Only a person in a terminal can. With no project, list shares.

    \b
    mmwctl share shop --sessions
    mmwctl share --hold 9855c958
    mmwctl share shop --undo
    """
    if (sessions or undo) and not project.strip():
        raise UsageError(tr("Name the project, or give its folder. `mmwctl projects` shows their names."))
    if (release and (project or hold)) or (undo and hold):
        raise UsageError(tr("Give --release or --undo in a command of its own."))
    if undo:
        _undo(project, only_sessions=sessions)
    elif project:
        _grant(project, sessions, hold)
    elif hold:
        _hold(hold)
    elif release:
        _release(release)
    else:
        _list(as_json)


def _require_person() -> None:
    require_terminal(tr("A share must be granted by a person in an interactive terminal. Run `mmwctl share` in one."))


def _agree() -> None:
    if click.prompt(tr("Type yes to agree"), default="", show_default=False).strip().lower() != "yes":
        raise MmwdError(tr("Nothing was shared, and nothing was changed."))


def _require_org(sharing: "wire.Sharing") -> None:
    if not sharing.org:
        raise MmwdError(
            tr(
                "This account is in no organisation. The hub's operator adds it with `mmw-hub account set NAME --org "
                "ORG`."
            )
        )


def _say_readers(sharing: "wire.Sharing") -> None:
    members = ", ".join(sharing.members) or tr("none yet")
    say(
        tr(
            "Who will see it: the members of {org} ({members}), whoever joins it later, and their agents.",
            org=sharing.org,
            members=members,
        )
    )


def _say_cover(cover: "wire.Cover") -> None:
    extent = cover.share.extent
    say(tr("This shares {project}, known as:", project=extent.name))
    for name in dict.fromkeys([*extent.names, *cover.folders[:_LISTED_FOLDERS]]):
        say(f"  {name}")
    if cover.folders[_LISTED_FOLDERS:]:
        say(tr("  and {count} more folders", count=len(cover.folders) - _LISTED_FOLDERS))
    say(tr("Notes: {count}, and those that you save there from now on.", count=cover.notes))
    if not cover.share.sessions:
        say(tr("Sessions: none. --sessions shares them too."))
        return
    say(
        tr(
            "Sessions: {count}, and those that you have there from now on, with their commands and output.",
            count=cover.sessions,
        )
    )
    for session, title in cover.latest.items():
        say(f"  {session[:13]}  {title[:80]}")
    if cover.sessions > len(cover.latest):
        say(
            tr(
                "  and {count} earlier ones, which `mmwctl sessions --project` shows",
                count=cover.sessions - len(cover.latest),
            )
        )
    say(tr("Held back: {count}. `mmwctl share --hold SESSION` holds one back.", count=cover.held))
    if cover.left_out:
        say(
            tr(
                "Left out, since they also worked outside the project or come from a session that is not shown: "
                "{count}.",
                count=cover.left_out,
            )
        )


def _grant(project: str, sessions: bool, hold: tuple[str, ...]) -> None:
    from mmwd.paths import StateFolder
    from mmwd.sync import wire
    from mmwd.sync.link import load_link, load_receipt

    _require_person()
    plan = _plan(project, hold, is_grant=True)
    assert plan.extent
    planned = wire.Share(plan.extent, sessions)
    shown = _share(wire.ShareCall(planned, hold=plan.sessions, is_preview=True))
    _require_org(shown)
    _say_cover(shown.shares[0])
    if sessions and not load_receipt(state := StateFolder(), load_link(state)):
        warn(tr("This computer's sessions are not on the hub, so they are shared only after `mmwctl consent`."))
    _say_readers(shown)
    say(tr("They can change nothing. `mmwctl audit` shows what they read, and --undo ends it at once.\n"))
    _agree()
    _share(wire.ShareCall(planned, shown.org, hold=plan.sessions))
    say(tr("{project} is shared with {org}.", project=plan.extent.name, org=shown.org))


def _undo(project: str, *, only_sessions: bool) -> None:
    from mmwd.sync import wire
    from mmwd.sync.failures import HubError

    undo = wire.Undo(project, _plan(project, ()).extent, only_sessions)
    try:
        ended = ", ".join(_share(wire.ShareCall(undo=undo)).ended)
    except HubError as error:
        raise MmwdError(tr("The share has not ended; run this again. {cause}", cause=error)) from error
    if not ended:
        raise MmwdError(tr("You share no project called {name!r}. `mmwctl share` lists your shares.", name=project))
    say(
        tr("Only the notes of {project} are shared now.", project=ended)
        if only_sessions
        else tr("{project} is no longer shared.", project=ended)
    )


def _hold(sessions: tuple[str, ...]) -> None:
    from mmwd.sync import wire

    held = _share(wire.ShareCall(hold=_plan("", sessions).sessions)).held
    say(tr("Held back from every share, with their forks and sub-agents: {ids}.", ids=", ".join(held)))


def _release(sessions: tuple[str, ...]) -> None:
    from mmwd.sync import wire

    _require_person()
    named = _plan("", sessions).sessions
    say(
        tr(
            "These will be shown wherever you share their project's sessions: {ids}.",
            ids=", ".join(each.id for each in named),
        )
    )
    if (sharing := _share(wire.ShareCall())).org:
        _say_readers(sharing)
    _agree()
    released = ", ".join(_share(wire.ShareCall(release=named)).held)
    say(tr("No longer held back: {ids}.", ids=released) if released else tr("None of them was held back."))


def _list(as_json: bool) -> None:
    from mmwd import clock
    from mmwd.sync import wire

    sharing = _share(wire.ShareCall())
    own = [
        {"project": each.share.extent.name, "names": each.share.extent.names, "with_sessions": each.share.sessions}
        | {"since": clock.to_iso(each.share.since), "notes": each.notes, "sessions": each.sessions}
        | {"held": each.held, "left_out": each.left_out}
        for each in sharing.shares
    ]
    offered = [
        {
            "project": each.project,
            "author": each.owner,
            "with_sessions": each.sessions,
            "since": clock.to_iso(each.since),
        }
        for each in sharing.offered
    ]
    if as_json:
        print_json(
            {"org": sharing.org or None, "members": sharing.members, "shares": own}
            | {"held": sharing.held, "shared_with_you": offered}
        )
        return
    if not sharing.org:
        say(tr("This account is in no organisation, so nothing is shared."))
        return
    say(
        tr(
            "Organisation {org}. Other members: {members}.",
            org=sharing.org,
            members=", ".join(sharing.members) or tr("none yet"),
        )
    )
    rows = [
        (each.share.extent.name, tr("you"), local_time(clock.to_iso(each.share.since)), _counted(each))
        for each in sharing.shares
    ] + [
        (
            each.project,
            each.owner,
            local_time(clock.to_iso(each.since)),
            tr("notes and sessions") if each.sessions else tr("notes"),
        )
        for each in sharing.offered
    ]
    if rows:
        print_table((tr("PROJECT"), tr("BY"), tr("SINCE"), tr("SHARED")), rows)
    else:
        say(tr("Nothing is shared. `mmwctl share PROJECT` shares a project."))
    if sharing.held:
        say(tr("Held back: {ids}.", ids=", ".join(sharing.held)))


def _counted(cover: "wire.Cover") -> str:
    counts = [plural("note|notes", cover.notes)]
    counts += [plural("session|sessions", cover.sessions)] * cover.share.sessions
    return ", ".join(counts + [tr("{count} more left out", count=cover.left_out)] * bool(cover.left_out))


@click.command()
@click.option("--limit", default=50, type=click.IntRange(1, 10_000), show_default=True)
@json_option
def audit(limit: int, as_json: bool) -> None:
    """Show what happened to your account on the hub: devices, downloads, keys, shares, and who read what.

    \b
    mmwctl audit
    mmwctl audit --limit 1000 --json
    """
    from mmwd.sync import wire

    events = _call("audit", wire.AuditCall(limit), wire.Trail).events
    if as_json:
        print_json({"events": events})
        return
    rows = [(local_time(e["at"]), audit_words.who(e), audit_words.what(e), audit_words.which(e)) for e in events]
    print_table((tr("WHEN"), tr("BY"), tr("ACTION"), tr("DETAIL")), rows)


COMMANDS: list[click.Command] = [share, audit]
