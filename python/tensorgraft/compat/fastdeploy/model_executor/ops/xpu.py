"""FastDeploy's speculative-decoding operators, with the values of its code for Kunlunxin's XPU."""

from tensorgraft.compat.fastdeploy._calls import Function
from tensorgraft.compat.fastdeploy._lists import functions, missing

_FUNCTIONS = functions(is_xpu=True)
__all__ = [*_FUNCTIONS]
globals().update(_FUNCTIONS)


def __getattr__(name: str) -> Function:
    raise missing(name)
