"""The classes that passes derive from."""

import inspect
from collections.abc import Callable, Iterable
from enum import Enum
from functools import wraps
from typing import Any, ClassVar, NoReturn

from .._checks import expect
from ..es import GraphBuilder, TensorHolder
from ..graph import Graph, Node
from ._patterns import MatchResult, Pattern, PatternMatcherConfig


class PassStage(str, Enum):
    BEFORE_INFER_SHAPE = "BeforeInferShape"
    AFTER_INFER_SHAPE = "AfterInferShape"
    AFTER_BUILTIN_FUSION_PASS = "AfterBuiltinFusionPass"
    AFTER_ORIGIN_GRAPH_OPTIMIZE = "AfterOriginGraphOptimize"


class PassContext:
    def __init__(self, name: str = "", options: dict[str, str] | None = None) -> None:
        self._name, self._options, self._error_message = name, options or {}, ""

    def get_pass_name(self) -> str:
        return self._name

    def set_pass_name(self, name: str) -> None:
        self._name = name

    def get_error_message(self) -> str:
        return self._error_message

    def set_error_message(self, message: str) -> None:
        self._error_message = message

    def get_option_value(self, key: str) -> str:
        if key not in self._options:
            raise RuntimeError(f"there is no option '{key}', only {sorted(self._options)}")
        return self._options[key]


class FusionBasePass:
    def run(self, graph: Graph, context: PassContext) -> bool | int | None:
        """False, or a status other than 0, fails the compilation."""
        raise NotImplementedError(f"{type(self).__name__} must define run()")


def _refuse_run(cls: type) -> None:
    if "run" in vars(cls):
        raise TypeError(f"{cls.__name__} overrides run(), which is never called; define replacement()")


class _Inputs:
    """The inputs of a graph that is written as an expression. Each is made when it is first named."""

    def __init__(self, name: str) -> None:
        self._builder = GraphBuilder(name)
        self._made: list[TensorHolder] = []

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            if index.stop is None or index.step not in (None, 1) or not 0 <= (index.start or 0) <= index.stop:
                raise ValueError("a slice of the inputs must count upwards to an end, as in inputs[:3]")
            return [self[i] for i in range(index.start or 0, index.stop)]
        expect("an input's index", index, int)
        if index < 0:
            raise ValueError(f"an input's index cannot be {index}")
        self._made += [self._builder.create_input(i) for i in range(len(self._made), index + 1)]
        return self._made[index]

    def __iter__(self) -> NoReturn:
        raise TypeError("the inputs cannot be iterated, as their number is not known; write inputs[:N]")


def _outputs(result: Any) -> list[TensorHolder]:
    outputs = list(result) if isinstance(result, list | tuple) else [result]
    if not outputs or not all(isinstance(output, TensorHolder) for output in outputs):
        raise TypeError(f"an expression must give a TensorHolder, or a list of them, not {result!r}")
    return outputs


def pattern(method: Callable[..., Any]) -> Callable[..., Any]:
    """Marks a method `(self, inputs)` as a pattern. Its inputs and then its outputs are captured."""
    vars(method)["_is_pattern"] = True
    return method


def _pattern_methods(cls: type) -> list[str]:
    names = dict.fromkeys(name for base in reversed(cls.__mro__) for name in vars(base))
    return [name for name in names if hasattr(getattr(cls, name, None), "_is_pattern")]


def _from_expression(method: Callable[..., Any]) -> Callable[..., Graph]:
    """Makes `replacement(self, inputs[, match_result][, context])` give a graph."""
    names = list(inspect.signature(method).parameters)[2:]

    @wraps(method)
    def replacement(self: object, match_result: MatchResult, context: PassContext | None = None) -> Graph:
        inputs = _Inputs(f"{type(self).__name__}_replacement")
        result = method(self, inputs, *(context if name == "context" else match_result for name in names))
        return result if isinstance(result, Graph) else inputs._builder.build_and_reset(_outputs(result))

    del replacement.__wrapped__
    return replacement


class PatternFusionPass(FusionBasePass):
    _matcher_config: PatternMatcherConfig | None = None

    def __init__(self, matcher_config: PatternMatcherConfig | None = None) -> None:
        self._matcher_config = matcher_config

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        _refuse_run(cls)
        own = vars(cls)
        if "patterns" in own and own.keys() & _pattern_methods(cls):
            raise TypeError(f"{cls.__name__} cannot combine @pattern methods with patterns()")
        if "replacement" in own and list(inspect.signature(cls.replacement).parameters)[1:2] == ["inputs"]:
            cls.replacement = _from_expression(cls.replacement)  # type: ignore[method-assign]

    @property
    def matcher_config(self) -> PatternMatcherConfig | None:
        return self._matcher_config

    def patterns(self) -> Iterable[Pattern | Graph]:
        if not (names := _pattern_methods(type(self))):
            raise NotImplementedError(f"{type(self).__name__} must define patterns() or a @pattern method")
        return [self._pattern_of(name) for name in names]

    def meet_requirements(self, match_result: MatchResult) -> bool:
        return True

    def replacement(self, match_result: MatchResult) -> Graph:
        raise NotImplementedError(f"{type(self).__name__} must define replacement()")

    def _pattern_of(self, name: str) -> Pattern | Graph:
        inputs = _Inputs(f"{type(self).__name__}_{name}_pattern")
        result = getattr(self, name)(inputs)
        if isinstance(result, Pattern | Graph):
            return result
        outputs = _outputs(result)
        made = Pattern(inputs._builder.build_and_reset(outputs))
        for tensor in inputs._made + outputs:
            made.capture_tensor(tensor)
        return made


class DecomposePass(FusionBasePass):
    op_types: ClassVar[list[str] | None] = None

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        _refuse_run(cls)

    def meet_requirements(self, node: Node) -> bool:
        return True

    def replacement(self, node: Node) -> Graph:
        raise NotImplementedError(f"{type(self).__name__} must define replacement()")
