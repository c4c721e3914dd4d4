"""The command that turns matches by meaning on and off."""

from pathlib import Path

import click

from mmwd.cli.client import ask, reload_daemon
from mmwd.cli.output import say
from mmwd.texts import tr


@click.group()
def semantic() -> None:
    """Also find notes and prose by their meaning. It needs the `semantic` extra.

    \b
    mmwctl semantic on
    mmwctl semantic wait
    """


@semantic.command()
@click.argument("folder", required=False, type=click.Path(exists=True, file_okay=False, path_type=Path))
def on(folder: Path | None) -> None:
    """Download all-MiniLM-L6-v2 (23 MB) from Hugging Face, or take an ONNX model from a folder.

    \b
    mmwctl semantic on
    mmwctl semantic on ~/models/all-MiniLM-L6-v2    with no download
    """
    from mmwd.memory.index.semantic.model import install_model
    from mmwd.paths import StateFolder

    install_model(StateFolder().semantic, folder)
    ask("reload")
    say(tr("Semantic search is on. It catches up in the background; `mmwctl semantic wait` returns when it has."))


@semantic.command()
def off() -> None:
    """Remove the model and its vectors."""
    from mmwd.memory.index.semantic.model import remove_model
    from mmwd.paths import StateFolder

    remove_model(StateFolder().semantic)
    reload_daemon()
    say(tr("Semantic search is off."))


@semantic.command()
def wait() -> None:
    """Return when everything so far is embedded."""
    say(tr("Everything is embedded.") if ask("await_embedding")["is_on"] else tr("Semantic search is off."))
