"""Commands that set mmwd up, and find what is wrong."""

import contextlib
import io
import sys
from typing import TYPE_CHECKING

import click

from mmwd.cli.client import ask, is_running
from mmwd.cli.commands.machine import service
from mmwd.cli.output import json_option, print_json, require_terminal, say, styled, warn
from mmwd.errors import DaemonNotRunningError, MmwdError
from mmwd.texts import tr

if TYPE_CHECKING:
    from mmwd.install.plan import Plan

_SCOPES = click.Choice(["project", "all"], case_sensitive=False)
_DESKTOP_SCOPES = click.Choice(["notes", "all"], case_sensitive=False)
_yes_option = click.option("-y", "--yes", is_flag=True, help="Ask nothing.")
_dry_run_option = click.option("--dry-run", is_flag=True, help="Show the changes, and make none.")


def _complete_client(context: click.Context, option: click.Parameter, typed: str) -> list[str]:
    from mmwd.install.hosts import all_hosts

    return [host.name for host in all_hosts() if host.name.startswith(typed)]


def _stop_daemon() -> None:
    with contextlib.suppress(DaemonNotRunningError), contextlib.redirect_stdout(io.StringIO()):
        click.get_current_context().invoke(service.stop)


def _carry_out(plan: "Plan", *, yes: bool, dry_run: bool) -> bool:
    """Shows the plan first. Gives whether anything was changed."""
    for remark in plan.remarks:
        say(remark)
    say(tr("Changes:") if plan.steps else tr("There is nothing to change."))
    for step in plan.steps:
        say(f"  {step.description}")
    if plan.steps and dry_run:
        say(tr("This was a dry run, so nothing was changed."))
    elif plan.steps:
        if not yes:
            require_terminal(tr("Nothing was changed. Run this in a terminal, or add --yes."))
            if not click.confirm(tr("Go ahead?"), default=False):
                raise MmwdError(tr("Nothing was changed."))
        plan.carry_out()
    for failure in dict.fromkeys(plan.failures):
        warn(failure)
    if plan.failures:
        raise MmwdError(tr("Not everything could be done. Mend what is named above, and run this again."))
    return bool(plan.steps) and not dry_run


@click.command()
@click.option("--scope", type=_SCOPES, help="What a model may read: its own project and notes, or everything.")
@click.option("--desktop-scope", type=_DESKTOP_SCOPES, help="What Claude Desktop, which has no project, may read.")
@click.option("--hook/--no-hook", default=None, help="Tell the model of recent work, lost context and known fixes.")
@click.option("--client", "clients", multiple=True, metavar="NAME", shell_complete=_complete_client, help="Only it.")
@click.option("--no-service", is_flag=True, help="Let clients start the daemon on demand.")
@click.option("--reset", is_flag=True, help="Drop variables and options that were added to mmwd's entries.")
@_dry_run_option
@_yes_option
def install(
    scope: str | None,
    desktop_scope: str | None,
    hook: bool | None,
    clients: tuple[str, ...],
    no_service: bool,
    reset: bool,
    dry_run: bool,
    yes: bool,
) -> None:
    """Start the user service, and register mmwd in each client on this computer.

    \b
    mmwctl install                           ask, show the changes, make them
    mmwctl install --yes --scope all --hook  for a script
    mmwctl install --client cursor           one client only
    """
    from mmwd.install.hooks import wants_hooks
    from mmwd.install.hosts import all_hosts, host_named
    from mmwd.install.plan import Planner
    from mmwd.paths import StateFolder
    from mmwd.settings import load_config

    hosts = [host_named(name) for name in dict.fromkeys(clients)] or [host for host in all_hosts() if host.is_present()]
    if not (yes or dry_run) and sys.stdin.isatty():
        if scope is None:
            question = tr("May a model read only its own project's sessions, or all of them?")
            scope = click.prompt(question, type=_SCOPES, default=load_config(StateFolder().config).scope)
        desktop = next((host for host in hosts if not host.has_project), None)
        if desktop and desktop_scope is None and scope != "all":
            question = tr("{title} has no project. May it read only your notes, or all sessions?", title=desktop.title)
            desktop_scope = click.prompt(
                question, type=_DESKTOP_SCOPES, default="all" if desktop.reads_all() else "notes"
            )
        if hook is None and any(host.hook_file for host in hosts):
            question = tr(
                "Add hooks, which tell the model of recent work, of what a compaction lost, and of known fixes?"
            )
            hook = click.confirm(question, default=any(map(wants_hooks, hosts)))
    plan = Planner().install(
        hosts,
        scope=scope,
        hook=hook,
        desktop_reads_all=desktop_scope == "all" if desktop_scope else None,
        with_service=not no_service,
        is_reset=reset,
        stop_daemon=_stop_daemon,
    )
    if _carry_out(plan, yes=yes, dry_run=dry_run):
        say(tr("Done. Restart your clients, then try `mmwctl search` with a few words. `mmwctl doctor` checks it all."))


@click.command()
@click.option("--purge", is_flag=True, help="Erase this computer's archive, notes, key and settings too.")
@_dry_run_option
@_yes_option
def uninstall(purge: bool, dry_run: bool, yes: bool) -> None:
    """Undo `install`: the service, each client's entry and the hook. Your memory stays.

    \b
    mmwctl uninstall --dry-run
    mmwctl uninstall --purge
    """
    from mmwd.install.plan import Planner

    plan = Planner().uninstall(is_purge=purge, stop_daemon=_stop_daemon if is_running() else None)
    if _carry_out(plan, yes=yes, dry_run=dry_run):
        say(tr("Done. Restart any open clients, or they will start the daemon again."))


@click.command()
@json_option
def doctor(as_json: bool) -> None:
    """Find what is broken, and name the command that fixes it. Starts the shim as each client would.

    \b
    mmwctl doctor
    mmwctl doctor --json
    """
    import msgspec

    from mmwd.install.doctor.examination import examine

    report = examine(ask)
    if as_json:
        print_json({"ok": report.is_healthy, **msgspec.to_builtins(report)})
    else:
        for line in report.passed:
            click.echo(styled(tr("ok").ljust(9), fg="green") + styled(line))
        for finding in report.findings:
            level, colour = (tr("problem"), "red") if finding.level == "problem" else (tr("warning"), "yellow")
            label = styled(level.ljust(9), fg=colour)
            click.echo(label + styled(" ".join(filter(None, [finding.id, finding.client])), bold=True))
            say(f"{'':<9}{finding.cause}")
            say(f"{'':<9}$ {finding.fix}")
    sys.exit(0 if report.is_healthy else 1)


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"], case_sensitive=False))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that makes Tab complete mmwctl's commands and options.

    \b
    eval "$(mmwctl completion bash)"    in ~/.bashrc
    eval "$(mmwctl completion zsh)"     in ~/.zshrc, after compinit
    mmwctl completion fish | source     in ~/.config/fish/config.fish
    """
    from click.shell_completion import shell_complete

    sys.exit(shell_complete(context.find_root().command, {}, "mmwctl", "_MMWCTL_COMPLETE", f"{shell}_source"))


COMMANDS = [install, uninstall, doctor, completion]
