"""The manual's Python API is made from the docstrings, so every public class and function needs one."""

import ast
import importlib
import inspect
from importlib import resources

import pytest

import tensorgraft as tg


def test_the_stubs_describe_what_is_public():
    stubs = ast.parse(resources.files("tensorgraft").joinpath("_native.pyi").read_text())
    public = [node for node in stubs.body if hasattr(tg._native, getattr(node, "name", ""))]
    public = [node for node in public if getattr(tg._native, node.name) is getattr(tg, node.name, None)]
    assert len(public) > 10
    missing = [
        f"{owner.name}.{node.name}"
        for owner in public
        for node in ast.walk(owner)
        if isinstance(node, ast.ClassDef | ast.FunctionDef)
        and not node.name.startswith("_")
        and not ast.get_docstring(node)
    ]
    assert missing == []


@pytest.mark.parametrize("name", ["", ".flow", ".pattern", ".serve", ".text"])
def test_the_package_describes_what_is_public(name):
    module = importlib.import_module(f"tensorgraft{name}")
    things = [getattr(module, public) for public in module.__all__]
    members = [
        member.fget if isinstance(member, property) else member
        for owner in filter(inspect.isclass, things)
        for key, member in vars(owner).items()
        if not key.startswith("_")
    ]
    assert [
        each.__qualname__ for each in things + members if inspect.isfunction(each) and not each.__doc__
    ] == []
