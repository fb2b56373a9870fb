"""The operators that write to a variable. Each gives the new value, which `lower` then stores."""

from tensorgraft import Value

from ._operands import cast, dtype_of, promoted
from ._prototypes import operator


@operator("ref")
def Assign(ref: Value, value: Value, *, validate_shape: bool = True, use_locking: bool = False) -> Value:
    """As for an input, the declared type and shape are not binding."""
    return value


@operator("ref")
def AssignAdd(ref: Value, value: Value, *, use_locking: bool = False) -> Value:
    old, step = promoted(ref, value)
    return cast(old + step, dtype_of(ref))


@operator("var")
def AssignSub(var: Value, value: Value, *, use_locking: bool = False) -> Value:
    old, step = promoted(var, value)
    return cast(old - step, dtype_of(var))
