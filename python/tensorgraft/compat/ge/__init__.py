"""The Python interface of CANN's Graph Engine, on TensorGraft.

    from tensorgraft.compat.ge.es import GraphBuilder

A graph is recorded as its script describes it. Its declared shapes are not binding, so it becomes a
TensorGraft graph only when it is run, for the tensors that are fed.
"""

from tensorgraft.compat._imports import installer

from . import (
    allocator,
    custom_op,
    error,
    es,
    ge_global,
    graph,
    offline_compile,
    onnx_plugin,
    passes,
    runtime,
    session,
    utils,
)

__all__ = [
    "allocator",
    "custom_op",
    "error",
    "es",
    "ge_global",
    "graph",
    "offline_compile",
    "onnx_plugin",
    "passes",
    "runtime",
    "session",
    "utils",
]

install = installer("ge", "acl")
