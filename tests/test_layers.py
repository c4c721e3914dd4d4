"""The shape of the source: a row imports only rows below it, nothing imports in a circle, and SQL has its places."""

import ast
import graphlib
import re
from functools import cache

import pytest

from tests.rig.needs import REPOSITORY

SOURCE = REPOSITORY / "mmwd"
# For each package, its rows. The packages of one row do not import each other. Single files are not ranked.
ROWS = {
    "mmwd": [
        *("shim", "cli", "daemon hub", "web install", "hooks", "handoff", "capture sync mcp"),
        *("memory", "clients", "masking", "launch"),
    ],
    "mmwd.memory": ["team", "repair", "erasure", "search", "browse", "index", "store"],
    "mmwd.daemon": ["socket", "commands bridge", "status", "ingest semantic"],
    "mmwd.hub": ["memory_api", "mcp", "indexes"],
}
SPEAK_SQL = ("mmwd.memory.store", "mmwd.memory.index", "mmwd.clients")  # The last reads the clients' own databases.
HUB_TABLES = "db accounts team.shares sync.devices sync.witnesses signin.people signin.attempts signin.oauth".split()
_SQL = re.compile(r"\b(SELECT .*FROM|INSERT INTO|UPDATE \w+ SET|DELETE FROM|PRAGMA)\b", re.DOTALL)
MOST_FILES = 14


@cache
def modules():
    paths = {".".join(path.relative_to(REPOSITORY).with_suffix("").parts): path for path in SOURCE.rglob("*.py")}
    return {name.removesuffix(".__init__"): ast.parse(path.read_text()) for name, path in paths.items()}


def imported(tree):
    """Also inside functions."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in modules() else node.module for name in names)


@pytest.mark.parametrize("package", ROWS)
def test_imports_point_only_downwards(package):
    depths = {part: depth for depth, row in enumerate(ROWS[package]) for part in row.split()}
    assert {f"{package}.{part}" for part in depths} <= modules().keys()

    def part_of(name):
        return name.removeprefix(f"{package}.").partition(".")[0] if name.startswith(f"{package}.") else ""

    upwards = [
        (name, target)
        for name, tree in modules().items()
        for target in imported(tree)
        if part_of(target) in depths and part_of(name) != part_of(target)
        if depths[part_of(target)] <= depths.get(part_of(name), len(ROWS[package]) - 2 if package == "mmwd" else -1)
    ]
    assert upwards == []


def test_no_import_goes_in_a_circle():
    graph = {name: set(imported(tree)) & modules().keys() for name, tree in modules().items()}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(graph)


def test_nothing_imports_the_shim_and_one_module_imports_the_http_client():
    def importers(wanted):
        return [name for name, tree in modules().items() if wanted in imported(tree)]

    assert (importers("mmwd.shim"), importers("httpx")) == ([], ["mmwd.http_client"])


def test_sql_stands_only_behind_named_queries():
    allowed = (*SPEAK_SQL, *(f"mmwd.hub.{name}" for name in HUB_TABLES))
    speakers = {
        name
        for name, tree in modules().items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Constant | ast.JoinedStr) and _SQL.search(ast.unparse(node))
    }
    assert speakers
    assert sorted(name for name in speakers if not name.startswith(allowed)) == []


def test_no_folder_is_crowded():
    counts = {path.parent: len(list(path.parent.glob("[!_]*.py"))) for path in SOURCE.rglob("__init__.py")}
    assert {folder: count for folder, count in counts.items() if count > MOST_FILES} == {}
