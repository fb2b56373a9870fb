"""Makes the operators' functions from the rows of `_generated`, whose stubs give their types."""

from collections import namedtuple
from collections.abc import Callable
from functools import cache
from inspect import Parameter, Signature
from typing import Any

from tensorgraft._native import apply
from tensorgraft.ops._arguments import several


def define(module: dict[str, Any], *rows: tuple[str, ...]) -> list[str]:
    """Adds a function to the module for each row of arguments to `_function`, and returns their names."""
    for row in rows:
        module[row[0]] = _function(module, *row)
    return [row[0] for row in rows]


@cache
def _signature(parameters: str) -> Signature:
    positional, _, keywords = parameters.partition("*")
    return Signature(
        [
            Parameter(word.rstrip("?"), kind, default=None if word.endswith("?") else Parameter.empty)
            for words, kind in (
                (positional, Parameter.POSITIONAL_OR_KEYWORD),
                (keywords, Parameter.KEYWORD_ONLY),
            )
            for word in words.split()
        ]
    )


def _function(
    module: dict[str, Any],
    name: str,
    operator: str,
    parameters: str,
    inputs: str,
    results: str = "",
    spellings: str = "",
    defaults: str = "",
) -> Callable[..., Any]:
    """
    parameters: as in Python, with a question mark for a default of None
    inputs: the parameters that are the node's inputs, in its order, with a star before a list of them. The
        others are attributes, but for `builder` and the count of `outputs`.
    results: empty for one value, a star for a list, or the name of a named tuple and then its fields
    spellings: the attributes' own names, as in "trans_a:transA", where the parameters' differ
    """
    domain, _, op_type = operator.rpartition(".")
    signature = _signature(parameters)
    title, *fields = results.split() or [""]
    if fields:
        module[title] = namedtuple(title, fields, module=module["__name__"])
    spelled = dict(pair.split(":") for pair in spellings.split())

    def function(*args: Any, **kwargs: Any) -> Any:
        try:
            given = signature.bind(*args, **kwargs).arguments
        except TypeError as error:
            raise TypeError(f"{name}(): {error}") from None
        operands: list[Any] = []
        for each in inputs.split():
            operands += several(given.pop(each[1:])) if each[0] == "*" else [given.pop(each, None)]
        builder = given.pop("builder", None)
        count = given.pop("outputs", 0) if title == "*" else len(fields) or 1
        attributes = {spelled.get(key, key): value for key, value in given.items()}
        values = apply(op_type, operands, attributes, count, domain, builder)
        return values if title == "*" else module[title](*values) if fields else values[0]

    function.__name__ = function.__qualname__ = name
    function.__module__ = module["__name__"]
    function.__doc__ = f"{operator}, by default with {defaults}." if defaults else f"{operator}."
    function.__signature__ = signature  # type: ignore[attr-defined]
    return function
