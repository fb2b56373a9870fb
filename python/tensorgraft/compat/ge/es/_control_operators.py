"""The operators with subgraphs. `Prototype` explains the annotations."""

from tensorgraft import InvalidArgumentError, Value, ops

from .._lowering import Subgraph, input_count
from ._operands import as_indices, cast, dtype_of, shape_of
from ._prototypes import operator


def _is_true(x: Value) -> Value:
    """A scalar is true if it is not zero, and any other tensor if it is not empty."""
    return ops.size(x) > 0 if shape_of(x) else cast(x, "bool")


def _next_states(results: list[Value], states: tuple[Value, ...]) -> list[Value]:
    """A literal is int64 or float32 whatever it meets, so it can widen a state. That is undone here."""
    if len(results) != len(states):
        raise InvalidArgumentError(f"a loop of {len(states)} values has a body with {len(results)} outputs")
    return [
        cast(new, old.dtype) if dtype_of(new).kind == dtype_of(old).kind else new
        for new, old in zip(results, states)
    ]


@operator("output")
def If(
    cond: Value, input: list[Value], output_num: int, then_branch: Subgraph, else_branch: Subgraph
) -> list[Value]:
    return list(ops.if_(_is_true(cond), lambda: then_branch(input), lambda: else_branch(input)))


@operator("output")
def Case(branch_index: Value, input: list[Value], output_num: int, branches: list[Subgraph]) -> list[Value]:
    """An index out of range takes the last branch."""
    if not branches:
        raise InvalidArgumentError("Case needs at least one branch")
    index = as_indices(branch_index)

    def choose(first: int) -> list[Value]:
        if first == len(branches) - 1:
            return branches[first](input)
        return list(
            ops.if_(ops.equal(index, first), lambda: branches[first](input), lambda: choose(first + 1))
        )

    return choose(0)


@operator("output")
def While(
    input: list[Value], output_num: int, cond: Subgraph, body: Subgraph, *, parallel_iterations: int = 10
) -> list[Value]:
    def goes_on(*states: Value) -> Value:
        if len(results := cond(states)) != 1:
            raise InvalidArgumentError(f"the cond of While must have one output but has {len(results)}")
        return _is_true(results[0])

    return list(ops.loop(lambda _, *states: _next_states(body(states), states), input, while_=goes_on))


@operator("output")
def For(
    start: Value, limit: Value, delta: Value, input: list[Value], output_num: int, body: Subgraph
) -> list[Value]:
    """A body with one input more than the loop has values gets the counter first."""
    counters = cast(ops.range(*(ops.reshape(as_indices(x), []) for x in (start, limit, delta))), "int32")

    def trip(number: Value, *states: Value) -> list[Value]:
        counter = [counters[number]] if input_count(body.graph) > len(states) else []
        return _next_states(body([*counter, *states]), states)

    return list(ops.loop(trip, input, trips=ops.size(counters)))
