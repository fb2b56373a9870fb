"""What an operator takes for an input: a TensorHolder, a number, or nested lists of numbers."""

from typing import Any, TypeAlias

from .graph_builder import GraphBuilder, TensorHolder

TensorLike: TypeAlias = int | float | list[Any]


def resolve_builder(*values: object) -> GraphBuilder:
    for value in values:
        if isinstance(value, TensorHolder):
            return value.get_owner_builder()
        if isinstance(value, GraphBuilder):
            return value
    raise ValueError("a TensorHolder is needed among the inputs, to know their builder")


def convert_to_tensor_holder(
    value: TensorHolder | TensorLike | None, owner_builder: GraphBuilder
) -> TensorHolder | None:
    return None if value is None else owner_builder._operand(owner_builder._check_operand(value))
