"""Calls our operators with FastDeploy's argument lists."""

import itertools
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

import tensorgraft as tg
from tensorgraft.compat.paddle._tensor import Tensor, unwrapped

_seeds = itertools.count()


def _number_in(variable: str) -> int | None:
    text = os.environ.get(variable, "")
    try:
        return int(text) if text else None
    except ValueError:
        raise tg.InvalidArgumentError(f"{variable} must be a whole number but is {text!r}") from None


@dataclass(frozen=True)
class ArgumentList:
    """What one version of FastDeploy passes to a function.

    In `text`, `theirs=ours` is an argument that the operator has under another name, and `-name` one that has
    no effect in FastDeploy.
    """

    operator: tg.Operator
    text: str
    settings: Mapping[str, int] = field(default_factory=dict)
    """Attributes that the list lacks."""
    variables: Mapping[str, str] = field(default_factory=dict)
    """The environment variable that gives an attribute, or without which an input is not used."""
    results: Sequence[int] = ()
    """The operator's results in FastDeploy's order, if that is not ours."""
    last_dtype: str | None = None
    """The last argument's type, where another list has the same length."""
    most_rows: int | None = None

    def names(self) -> dict[str, str | None]:
        """Our name for each of theirs."""
        return {
            word.lstrip("-").partition("=")[0]: None if word[0] == "-" else word.rpartition("=")[2]
            for word in self.text.split()
        }

    def bind(self, arguments: Sequence[Any], named: Mapping[str, Any]) -> dict[str, Any] | None:
        """The arguments by our names, or None if they are not this list's. A keyword may also be ours."""
        names = self.names()
        theirs = {ours: name for name, ours in names.items() if ours}
        keywords = {key if key in names else theirs.get(key, key): value for key, value in named.items()}
        if len(arguments) > len(names) or not keywords.keys().isdisjoint([*names][: len(arguments)]):
            return None
        given = dict(zip(names, arguments)) | keywords
        if names.keys() - given.keys() or given.keys() - names.keys() - {*self.operator.attributes}:
            return None
        if self.last_dtype and not str(getattr(given[[*names][-1]], "dtype", "")).endswith(self.last_dtype):
            return None
        return {ours: value for key, value in given.items() if (ours := names.get(key, key))}

    def call(self, given: dict[str, Any]) -> Any:
        operator = self.operator
        if self.most_rows and len(given["seq_lens_this_time"]) > self.most_rows:
            raise tg.InvalidArgumentError(f"FastDeploy's {operator.name} takes at most {self.most_rows} rows")
        # A seed that the caller gives asks for real draws.
        settings: dict[str, Any] = {**self.settings, **({"fixed_draw": 0} if "seed" in given else {})}
        if "seed" in operator.attributes:
            settings["seed"] = next(_seeds)
        for name, variable in self.variables.items():
            number = _number_in(variable)
            if name in operator.inputs and not number:
                del given[name]
            elif name in operator.attributes and number is not None:
                settings[name] = number
        found = operator(**settings | {name: unwrapped(value) for name, value in given.items()})
        if found is None:
            outputs = [given[name] for name in operator.updates]
        else:
            outputs = list(found) if isinstance(found, tuple) else [found]
            if self.results:
                outputs = [outputs[index] for index in self.results]
                outputs = [x.copy() if isinstance(x, np.ndarray) else x for x in outputs]
            if any(isinstance(value, Tensor) for value in given.values()):
                outputs = [Tensor(output) for output in outputs]
        return outputs[0] if len(outputs) == 1 else outputs


class Function:
    """One of FastDeploy's operators. It returns its results, or else the arrays that it has updated."""

    def __init__(self, name: str, *lists: ArgumentList) -> None:
        self.__name__, self.lists = name, lists

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        for candidate in self.lists:
            if (given := candidate.bind(arguments, named)) is not None:
                return candidate.call(given)
        keywords = f" and the keywords {', '.join(named)}" if named else ""
        raise tg.InvalidArgumentError(
            f"{self.__name__} got {len(arguments)} arguments{keywords}, which fit none of the lists of "
            f"FastDeploy that TensorGraft knows:\n{self!r}"
        )

    def __repr__(self) -> str:
        return "\n".join(f"{self.__name__}({', '.join(each.names())})" for each in self.lists)
