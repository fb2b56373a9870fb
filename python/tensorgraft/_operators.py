"""Users' operators: Python functions, and plug-ins written in C++."""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tensorgraft import _native
from tensorgraft._errors import InvalidArgumentError
from tensorgraft._settings import as_flag
from tensorgraft._sizes import TensorType, UndeterminedError, unwrap, wrap

Function = Callable[..., Any]


class Operator:
    """A user's or a speculative-decoding operator. Call it with its inputs and then its attributes.

    On arrays it runs at once, writes to the inputs that it updates, and returns its results. On a graph's
    values it adds a node, and returns its results and then the new value of each updated input. One value
    comes back alone, several as a tuple, and none as None.
    """

    def __init__(self, name: str, domain: str) -> None:
        self.name, self.domain = name, domain
        signature = _native.operator_signature(name, domain)
        self.inputs, self._required, self.updates, self.attributes, self.results = signature

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        names = [*self.inputs, *self.attributes]
        if len(arguments) > len(names):
            raise InvalidArgumentError(f"{self!r} cannot take {len(arguments)} arguments")
        given = dict(zip(names, arguments))
        if twice := given.keys() & named.keys():
            raise InvalidArgumentError(f"{self.name} got {min(twice)} twice")
        given |= named
        inputs = [given.pop(name, None) for name in self.inputs]
        for name, value in zip(self.inputs[: self._required], inputs):
            if value is None:
                raise InvalidArgumentError(f"{self.name} needs the input {name}")
        outputs: Sequence[object]
        if any(isinstance(value, _native.Value) for value in inputs):
            outputs = _native.apply(self.name, inputs, given, self.results + len(self.updates), self.domain)
        else:
            outputs = _native.call_operator(self.name, self.domain, inputs, given)
        return outputs[0] if len(outputs) == 1 else tuple(outputs) or None

    def __repr__(self) -> str:
        return f"{self.name}({', '.join([*self.inputs, *self.attributes])})"


def as_results(returned: Any, count: int, source: str) -> list[Any]:
    """One result is returned alone and several as a tuple. With none, what is returned does not matter."""
    if count == 0:
        return []
    several = isinstance(returned, tuple) and not isinstance(returned, TensorType)
    results = list(returned) if several else [] if returned is None else [returned]
    if len(results) != count:
        raise TypeError(f"{source} must return {count} result{'s' * (count > 1)} but returned {len(results)}")
    return results


def _with_flags(attributes: dict[str, Any], flags: list[str]) -> dict[str, Any]:
    """A node may hold a flag as text, which the function would take for true."""
    texts = [name for name in flags if isinstance(attributes.get(name), str)]
    return attributes | {name: as_flag(name, attributes[name]) for name in texts}


def _adapt_infer(
    infer: Function, inputs: int, results: int, defaults: dict[str, Any], flags: list[str]
) -> Function:
    def run(known: list[Any], attributes: dict[str, Any]) -> list[Any]:
        types = [entry and TensorType(entry[0], tuple(map(wrap, entry[1]))) for entry in known]
        try:
            returned = infer(
                *types, *[None] * (inputs - len(types)), **defaults | _with_flags(attributes, flags)
            )
        except UndeterminedError:
            return []
        found = as_results(returned, results, "infer")
        if not all(isinstance(entry, TensorType) for entry in found):
            raise TypeError(f"infer must return a TensorType for each result but returned {returned!r}")
        return [(entry.dtype, [unwrap(size) for size in entry.shape]) for entry in found]

    return run


def _adapt_compute(function: Function, results: int, updated: list[int], flags: list[str]) -> Function:
    def run(arrays: list[Any], attributes: dict[str, Any]) -> list[Any]:
        made = as_results(function(*arrays, **_with_flags(attributes, flags)), results, "the operator")
        # Copying a strided array later would release the GIL, which is not safe while Python exits.
        return [np.asarray(array, order="C") for array in [*made, *(arrays[index] for index in updated)]]

    return run


def operator(
    name: str,
    domain: str = "custom",
    *,
    infer: Function | None = None,
    updates: Sequence[str] = (),
    results: int | None = None,
    pure: bool = True,
    replace: bool = False,
) -> Callable[[Function], Operator]:
    """Makes a function on NumPy arrays an operator, for the rest of the process.

    Positional parameters are inputs, and optional if their default is None. Keyword-only ones are attributes.
    `infer` takes the same, with a TensorType for each input, and returns one for each result; without it,
    results are like the first input. `updates` names the inputs that the function writes to. There is one
    result unless told, or none if it updates. Calls of an operator that is not `pure` are never folded or
    merged. `replace` lets it take the place of an earlier definition, for Sessions made afterwards.
    """
    if not isinstance(name, str):
        raise InvalidArgumentError('an operator needs a name: write @operator("Name")')
    updates = [updates] if isinstance(updates, str) else updates
    count = int(not updates) if results is None else results
    if count < 0:
        raise InvalidArgumentError(f"results must be 0 or more but is {count}")

    def define(function: Function) -> Operator:
        inputs, defaults, required = {}, {}, []
        for key, parameter in inspect.signature(function).parameters.items():
            has_default = parameter.default is not parameter.empty
            if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                raise InvalidArgumentError(
                    f"{name} must name each of its parameters, so it cannot have {parameter}"
                )
            if parameter.kind is not parameter.KEYWORD_ONLY:
                if has_default and (parameter.default is not None or key in updates):
                    raise InvalidArgumentError(
                        f"input {key} of {name} cannot have that default; an attribute goes after a *"
                    )
                inputs[key] = "updated" if key in updates else "optional" if has_default else "read"
            elif has_default:
                defaults[key] = parameter.default
            else:
                required.append(key)
        if unknown := set(updates) - inputs.keys():
            raise InvalidArgumentError(f"{name} has no input {min(unknown)} to update")
        updated = [index for index, key in enumerate(inputs) if key in updates]
        flags = [
            key
            for key, parameter in inspect.signature(function).parameters.items()
            if isinstance(parameter.default, bool) or parameter.annotation in (bool, "bool")
        ]
        _native.define_operator(
            name,
            domain,
            list(inputs.items()),
            defaults,
            required,
            [key for key, value in defaults.items() if value is None],
            count,
            infer and _adapt_infer(infer, len(inputs), count, defaults, flags),
            _adapt_compute(function, count, updated, flags),
            as_flag("pure", pure),
            as_flag("replace", replace),
        )
        defined = Operator(name, domain)
        defined.attributes = [key for key in inspect.signature(function).parameters if key not in inputs]
        defined.__doc__ = function.__doc__
        return defined

    return define


def load_plugin(path: str | os.PathLike[str]) -> dict[str, Operator]:
    """Loads a shared library of operators, which runs its code, and returns them by name."""
    return {name: Operator(name, domain) for name, domain in _native.load_plugin(os.fsencode(path))}


def get_include() -> str:
    """The folder that a plug-in's compiler needs on its include path."""
    package = Path(__file__).parent
    return str(package / "include" if (package / "include").is_dir() else package.parents[1] / "include")
