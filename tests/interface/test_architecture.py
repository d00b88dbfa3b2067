"""Imports flow one way, and only the command line talks to the user."""

import ast

import pytest
from driving import ROOT

PACKAGE = ROOT / "cloglog_cli"
FLOW = ["core", "data", "formula", "links", "frame", "fitting", "model", "inference", "report"]
FLOW += ["output", "commands"]
MAY_IMPORT = {layer: set(FLOW[:at]) for at, layer in enumerate(FLOW)} | {
    "links": {"core"},
    "output": {"core", "report"},
    "commands": {*FLOW, "__version__"},
    "notebook": {"report", "output"},
    "api": {*FLOW, "notebook"},
    "cli": {*FLOW, "__version__"},
    "__init__": {"api"},
    "__main__": {"cli"},
}
LAYERS = sorted({path.relative_to(PACKAGE).parts[0] for path in PACKAGE.rglob("*.py")})


def nodes(layer):
    for path in [PACKAGE / layer] if layer.endswith(".py") else (PACKAGE / layer).rglob("*.py"):
        yield from ast.walk(ast.parse(path.read_bytes()))


def imports(layer):
    """Full dotted names, with those inside functions and TYPE_CHECKING blocks."""
    for node in nodes(layer):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "a relative import would escape these checks"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_flow_one_way(layer):
    name = layer.removesuffix(".py")
    used = {each.split(".")[1] for each in imports(layer) if each.startswith("cloglog_cli.")}
    assert used - MAY_IMPORT[name] - {name} == set()


@pytest.mark.parametrize("layer", LAYERS)
def test_only_the_command_line_prints_or_exits_and_nothing_runs_text(layer):
    banned = {"eval", "exec", "pickle", "marshal", "subprocess"}
    if layer not in ("cli", "__main__.py"):
        banned |= {"print", "exit", "sys.exit", "os._exit", "sys.stdout", "sys.stderr", "typer"}
    used = {
        ast.unparse(node) for node in nodes(layer) if isinstance(node, ast.Name | ast.Attribute)
    }
    used |= {name for each in imports(layer) for name in (each, each.split(".")[0])}
    assert used & banned == set()
