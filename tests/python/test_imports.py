"""The package's modules import each other in one direction only."""

import ast
import graphlib
from importlib.util import resolve_name
from pathlib import Path

ROOT = Path(__file__).parents[2] / "python"
FILES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in (ROOT / "tensorgraft").rglob("*.py")
}


def imports_of(module):
    """Those inside functions and those for type checkers count too."""
    package = module if FILES[module].stem == "__init__" else module.rpartition(".")[0]
    for node in ast.walk(ast.parse(FILES[module].read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), package)
            for name in (f"{source}.{alias.name}" for alias in node.names):
                yield name if name in FILES or name == "tensorgraft._native" else source


def test_no_import_cycle():
    imports = {module: set(imports_of(module)) - {module} for module in FILES}
    assert "tensorgraft._draw" in imports["tensorgraft"]
    graphlib.TopologicalSorter(imports).prepare()
