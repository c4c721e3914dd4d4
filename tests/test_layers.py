"""A row of the design imports only rows below it. Whatever is a single file is the lowest row."""

import ast

from tests.rig.needs import REPOSITORY

ROWS = [
    ("shim.py",),
    ("cli",),
    ("daemon", "hub"),
    ("web", "install"),
    ("capture", "sync", "mcp"),
    ("memory",),
    ("clients",),
    ("masking",),
]
DEPTHS = {folder: depth for depth, row in enumerate(ROWS) for folder in row}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def sources():
    return {path.relative_to(REPOSITORY / "mmwd"): list(imports(path)) for path in REPOSITORY.glob("mmwd/**/*.py")}


def test_imports_point_only_downwards():
    upwards = [
        (str(path), name)
        for path, names in sources().items()
        for name in names
        if name.startswith("mmwd.") and (target := name.split(".")[1]) in DEPTHS and target != path.parts[0]
        if DEPTHS[target] <= DEPTHS.get(path.parts[0], len(ROWS))
    ]
    assert upwards == []


def test_one_module_imports_the_http_client():
    importers = {path for path, names in sources().items() for name in names if name.split(".")[0] == "httpx"}
    assert len(importers) == 1
