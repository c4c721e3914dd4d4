"""Commands about projects."""

import click

from mmwd.cli.client import ask
from mmwd.cli.output import Json, json_option, print_json, say, styled
from mmwd.texts import plural, tr


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def projects(context: click.Context, as_json: bool) -> None:
    """List projects with all their names; or merge, split or rename them.

    \b
    mmwctl projects
    mmwctl projects merge shop ~/old/webshop
    """
    if context.invoked_subcommand:
        return
    answer = ask("projects")
    if as_json:
        print_json(answer)
        return
    for each in answer["projects"]:
        counts = [
            plural("session|sessions", each["sessions"]),
            *([plural("note|notes", each["notes"])] if each["notes"] else []),
        ]
        click.echo(f"{styled(each['project'], bold=True)}  {', '.join(counts)}  {styled(each['id'], dim=True)}")
        for name in each["names"][1:]:
            say(f"  {name}")
    if not answer["projects"]:
        say(tr("No projects."))


def _tell(project: Json, as_json: bool, message: str) -> None:
    if as_json:
        print_json(project)
    else:
        say(message)


@projects.command()
@click.argument("first")
@click.argument("second")
@json_option
def merge(first: str, second: str, as_json: bool) -> None:
    """Make one project of two, on every device. A model in either may then read both.

    \b
    mmwctl projects merge shop ~/old/webshop
    """
    project = ask("merge_projects", first=first, second=second)
    _tell(project, as_json, tr("They are now one project, {project}.", project=project["project"]))


@projects.command()
@click.argument("name")
@json_option
def split(name: str, as_json: bool) -> None:
    """Make a project of what was recorded under one remote or folder.

    \b
    mmwctl projects split github.com/acme/template
    """
    project = ask("split_project", name=name)
    _tell(
        project,
        as_json,
        tr("{project} ({id}) is now a project of its own.", project=project["project"], id=project["id"]),
    )


@projects.command()
@click.argument("project")
@click.argument("name")
@json_option
def rename(project: str, name: str, as_json: bool) -> None:
    """Choose what a project is called. Its other names still find it.

    \b
    mmwctl projects rename github.com/acme/shop-v2 shop
    """
    renamed = ask("rename_project", project=project, name=name)
    _tell(renamed, as_json, tr("That project is now {project}.", project=renamed["project"]))


COMMANDS = [projects]
