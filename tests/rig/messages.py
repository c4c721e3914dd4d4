"""What the source says to people: the texts that it translates, and those that it forgets to."""

import ast
import copy
import functools
import re

import click
import jinja2

from mmwd.cli import ctl, daemon
from mmwd.cli.help_text import translate_help
from mmwd.cli.hub import main
from mmwd.hub.accounts.accounts import _NOTICES
from mmwd.sync.wire import NOTICE
from tests.rig.needs import REPOSITORY

PROGRAMS = {"mmwctl": ctl.mmwctl, "mmwd": daemon.command, "mmw-hub": main.hub}
_MARKERS = ("tr", "plural", "translatable")
_SPEAKERS = re.compile(r"say|warn|print|require_terminal|click\.(echo|confirm|prompt)|super\(\).__init__|[\w.]*Error")
_FOR_PROGRAMS = re.compile(r"(Rpc|Value|Type|Runtime|Assertion)Error|re\.\w+|log|click\.option")
_SENTENCE = re.compile(r"(?!.*\(\?)(?=.*[A-Za-z]{2} ).*[\w`)}](\.(\s|$)|\?$)", re.DOTALL)  # "(?" marks a pattern.


@functools.cache
def sources():
    root = REPOSITORY / "mmwd"
    return {str(path.relative_to(root)): ast.parse(path.read_text()) for path in sorted(root.rglob("*.py"))}


def marked(tree):
    """Each call that gives a literal to be translated."""
    calls = (node for node in ast.walk(tree) if isinstance(node, ast.Call) and node.args)
    return [call for call in calls if ast.unparse(call.func) in _MARKERS and isinstance(call.args[0], ast.Constant)]


def help_texts(command):
    found = []
    translate_help(copy.deepcopy(command), lambda text: found.append(text) or text)
    return found


def commands(command, *path):
    yield path, command
    for name, each in command.commands.items() if isinstance(command, click.Group) else ():
        yield from commands(each, *path, name)


def page_texts():
    for path in sorted(REPOSITORY.glob("mmwd/**/templates/*.html")):
        for call in jinja2.Environment(autoescape=True).parse(path.read_text()).find_all(jinja2.nodes.Call):
            if getattr(call.node, "name", "") in _MARKERS and isinstance(call.args[0], jinja2.nodes.Const):
                yield call.args[0].value


def templates():
    said = [call.args[0].value for tree in sources().values() for call in marked(tree)]
    helped = [text for program in PROGRAMS.values() for text in help_texts(program)]
    return list(dict.fromkeys([*said, *helped, *page_texts(), *(NOTICE + text for text in _NOTICES.values())]))


def unmarked(node, *, is_spoken=False):
    """Sentences anywhere, and any words that are raised or printed, unless they pass through `tr`."""
    children = list(ast.iter_child_nodes(node))
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
        return
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        children = node.body  # Its decorators hold help, which is translated as a whole.
    elif isinstance(node, ast.Call):
        name = ast.unparse(node.func)
        if _FOR_PROGRAMS.fullmatch(name):
            return
        is_spoken = bool(_SPEAKERS.fullmatch(name))
        if name in _MARKERS and isinstance(node.args[0], ast.Constant):
            children.remove(node.args[0])
    elif isinstance(node, ast.JoinedStr) or (isinstance(node, ast.Constant) and isinstance(node.value, str)):
        text = "".join(part.value if isinstance(part, ast.Constant) else "{}" for part in children or [node])
        if _SENTENCE.match(text) or (is_spoken and re.search("[A-Za-z]{2}", text)):
            yield text
        children = [part.value for part in children if isinstance(part, ast.FormattedValue)]
    is_spoken = is_spoken and not isinstance(node, ast.Subscript | ast.Compare | ast.keyword)
    for child in children:
        yield from unmarked(child, is_spoken=is_spoken)
