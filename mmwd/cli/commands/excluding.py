"""The command that leaves a folder or a project out."""

import os
import shlex

import click

from mmwd.cli.client import ask, reload_daemon
from mmwd.cli.commands.account import OFFER_FORGET
from mmwd.cli.output import json_option, print_json, print_table, say, warn
from mmwd.errors import MmwdError, UsageError
from mmwd.texts import tr


def _as_folder(given: str) -> str:
    """Empty for a bare word that is no folder, and so may be a project's name."""
    from mmwd.memory.store.projects.paths import is_windows, normalised

    if is_windows(given):
        return normalised(given)
    if not given or ("\\" in given and not os.path.isdir(given)) or os.path.isfile(given):
        raise UsageError(tr("{path!r} is no folder. Give a folder's full path, or a project's name.", path=given))
    is_path = given.startswith(("/", ".", "~")) or os.path.isdir(given)
    return os.path.abspath(os.path.expanduser(given)) if is_path else ""


@click.command()
@click.argument("path", required=False)
@click.option("--local", is_flag=True, help="Keep and search it here, but never upload it.")
@click.option("--undo", is_flag=True, help="Take it in again.")
@json_option
def exclude(path: str | None, local: bool, undo: bool, as_json: bool) -> None:
    """Leave out the sessions and notes of a folder and all below it, or of a project. With neither, list them.

    \b
    mmwctl exclude ~/work/private
    mmwctl exclude ~/work/client --local
    mmwctl exclude ~/work/private --undo
    """
    from mmwd.capture import exclusion
    from mmwd.paths import StateFolder
    from mmwd.sync.link import load_link
    from mmwd.sync.linking import notify

    state = StateFolder()
    listed = {name: each.how for name, each in exclusion.load_verdicts(state.exclusions).items()}
    if path is None:
        rows = [(how, each) for each, how in listed.items()]
        print_json({"folders": listed}) if as_json else print_table((tr("HOW"), tr("FOLDER")), rows)
        return
    name, area = _as_folder(path.strip()), None
    if not name and not (undo and path in listed):
        if not state.archive.exists():  # Starting the daemon would capture what is to be left out.
            raise MmwdError(tr("There is no folder {path!r} here. Give its full path.", path=path))
        project = ask("project_area", name=path)
        name, area = project["project"], frozenset(project["area"])
    if undo:
        exclusion.let_in(state.exclusions, name or path)
        reload_daemon()
        say(tr("{path} is taken in again.", path=name or path))
        return
    how: exclusion.How = "local" if local else "excluded"
    exclusion.leave_out(
        state.exclusions, name, exclusion.Verdict(how, area) if area else exclusion.verdict_on(name, how)
    )
    reload_daemon()
    if link := load_link(state):
        notify(state, link)
    if local:
        say(tr("From now on, sessions and notes in {path} are kept here but not uploaded.", path=name))
    else:
        say(tr("From now on, sessions in {path} are neither kept nor uploaded, and its notes stay here.", path=name))
    if not (area or os.path.isdir(name)):
        warn(
            tr(
                "There is no such folder now, so only sessions that name this very path are covered. Check its "
                "spelling."
            )
        )
    say(
        tr(
            "{offer_forget} For this project: mmwctl forget --project {path}",
            offer_forget=tr(OFFER_FORGET),
            path=shlex.quote(name),
        )
    )


COMMANDS = [exclude]
