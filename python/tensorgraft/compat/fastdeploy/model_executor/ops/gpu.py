"""FastDeploy's speculative-decoding operators, with the values of its code for GPUs."""

from tensorgraft.compat.fastdeploy._calls import Function
from tensorgraft.compat.fastdeploy._lists import functions, missing

_FUNCTIONS = functions(is_xpu=False)
__all__ = [*_FUNCTIONS]
globals().update(_FUNCTIONS)


def __getattr__(name: str) -> Function:
    raise missing(name)
