"""Imports point down the layers of docs/architecture.md."""

import ast
from pathlib import Path

import viewfuse

ROOT = Path(viewfuse.__file__).parent
LAYERS = [
    {"__main__"},
    {"cli"},
    {"workflow"},
    {"report"},
    {"store"},
    {"study"},
    {"auto", "baseline"},
    {"anchor", "graph"},
    {"datasets"},
    {"reading"},
    {"base", "checkpoint", "metrics"},
    {"preprocessing"},
    {"scaling"},
    {"core"},
    {"views"},
    {"tables"},
    {"blocks"},
    {"__init__"},
    {"atomic", "formulas", "limits", "methods", "progress"},
    {"errors"},
]
DEPTH = {name: depth for depth, layer in enumerate(LAYERS) for name in layer}


def imported_parts(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            continue
        parts = (name.split(".")[1] for name in names if name.startswith("viewfuse."))
        yield from (part if part in DEPTH else "__init__" for part in parts)


def imports():
    for path in ROOT.rglob("*.py"):
        # The package's front door names everything, for type checkers only.
        if path != ROOT / "__init__.py":
            part = path.relative_to(ROOT).parts[0].removesuffix(".py")
            yield from ((path, part, other) for other in imported_parts(path) if other != part)


def test_imports_point_down():
    upward = [(p.relative_to(ROOT).as_posix(), b) for p, a, b in imports() if DEPTH[b] <= DEPTH[a]]
    # A notebook asks the estimator itself for its summary.
    assert upward == [("base/estimator.py", "report")]


def test_readers_and_reports_import_no_method():
    methods = {"auto", "baseline", "anchor", "graph"}
    assert [p for p, a, b in imports() if a in ("reading", "report") and b in methods] == []


def test_only_estimators_touch_their_private_attributes():
    private = {name for name in dir(viewfuse.AutoCluster) if name[0] == "_" != name[1]}
    private |= {"_preprocessor", "_predictor", "_read_options"}
    found = [
        (path.name, node.attr)
        for part in ("cli", "workflow", "report", "store", "study")
        for path in (ROOT / part).rglob("*.py")
        # The upgrade of an old model file has to rebuild the private state.
        if path.stem not in ("version1", "old_levels")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Attribute) and node.attr in private
        if ast.unparse(node.value) != "self"
    ]
    assert found == []
