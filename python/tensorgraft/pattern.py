"""Patterns for rewrite rules. A number in a pattern matches a float constant of that value.

>>> x = tg.pattern.any()
>>> rule = tg.Rule("square", tg.pattern.op("Pow", x, 2), lambda match, builder: match[x] * match[x])
>>> tg.optimize(graph, rules=[rule])
"""

from tensorgraft import _native
from tensorgraft._native import Pattern

__all__ = ["Pattern", "any", "constant", "op", "scalar"]


def any() -> Pattern:
    """Any value. A pattern that appears twice must match one value both times."""
    return _native.any_pattern()


def constant() -> Pattern:
    """Any constant."""
    return _native.constant_pattern()


def scalar() -> Pattern:
    """A floating-point constant of one element."""
    return _native.scalar_pattern()


def op(op_type: str, *inputs: Pattern | float, domain: str = "") -> Pattern:
    """The first result of an operator whose leading inputs match, in either order if it is commutative."""
    return _native.op_pattern(op_type, *inputs, domain=domain)
