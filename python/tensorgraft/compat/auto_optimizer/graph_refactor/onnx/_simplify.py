"""onnxsim's options, in terms of `tg.optimize`."""

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

import numpy as np

import tensorgraft as tg
from tensorgraft._settings import as_flag

_FOLDING = ["fold_shapes", "fold_constants"]
# The passes of ours that do the work of each of onnxoptimizer's.
_PASSES = {
    "eliminate_common_subexpression": ["common_subexpressions"],
    "eliminate_duplicate_initializer": ["common_subexpressions"],
    "eliminate_identity": ["no_ops"],
    "eliminate_if_with_const_cond": ["constant_branches"],
    "eliminate_nop_*": ["no_ops"],
    "eliminate_shape_*": ["fold_shapes"],
    "fuse_add_bias_into_conv": ["affine_into_conv"],
    "fuse_bn_into_conv": ["batch_norm"],
    "fuse_consecutive_*squeezes": ["merge_reshapes"],
    "fuse_consecutive_transposes": ["merge_transposes"],
    "fuse_matmul_add_bias_into_gemm": ["gemm"],
    "fuse_pad_into_conv": ["pad_into_conv"],
    "fuse_qkv": [],
}

_Shapes = Mapping[str | None, Sequence[int]] | None


def _passes_for(optimizer: str) -> list[str]:
    for pattern, passes in _PASSES.items():
        if fnmatchcase(optimizer, pattern):
            return passes
    raise tg.UnsupportedError(f"skipped_optimizers can name {', '.join(_PASSES)}, but not '{optimizer}'")


def _by_name(shapes: _Shapes, graph: tg.Graph) -> dict[str, Sequence[int]]:
    """The key None stands for a model's only input."""
    names = [value.name for value in graph.body.inputs]
    named = {}
    for key, shape in (shapes or {}).items():
        name = names[0] if key is None and len(names) == 1 else key
        if name is None or name not in names:
            raise tg.InvalidArgumentError(f"a shape is given for {key!r}, but the inputs are {names}")
        named[name] = shape
    return named


def simplify(
    graph: tg.Graph,
    *,
    check_n: int = 0,
    perform_optimization: bool = True,
    skip_fuse_bn: bool = False,
    skip_constant_folding: bool = False,
    skipped_optimizers: Sequence[str] | None = None,
    overwrite_input_shapes: _Shapes = None,
    input_shapes: _Shapes = None,
    test_input_shapes: _Shapes = None,
    input_data: Mapping[str, Any] | None = None,
    unused_output: Sequence[str] | None = None,
    custom_lib: str | None = None,
    # The rest only tune onnxsim.
    skip_shape_inference: bool = False,
    dynamic_input_shape: bool = False,
    include_subgraph: bool = False,
    allow_large_tensor: bool = True,
    tensor_size_threshold: str = "",
    mutable_initializer: bool = False,
) -> None:
    if custom_lib:
        raise tg.UnsupportedError("custom_lib is not supported; load operators with tg.load_plugin")
    for name, shape in _by_name(overwrite_input_shapes or input_shapes, graph).items():
        graph.declare(name, np.dtype(graph.value(name).dtype), list(shape))
    for name in unused_output or ():
        graph.remove_output(name)
    skipped = {name for optimizer in skipped_optimizers or () for name in _passes_for(optimizer)}
    if as_flag("skip_fuse_bn", skip_fuse_bn):
        skipped.update(_passes_for("fuse_bn_into_conv"))
    if as_flag("skip_constant_folding", skip_constant_folding):
        skipped.update(_FOLDING)
    if not as_flag("perform_optimization", perform_optimization):
        skipped.update(set(tg.optimize_passes()) - {"lift_constants", *_FOLDING})
    before = graph.copy() if check_n > 0 else None
    tg.optimize(graph, skip=sorted(skipped))
    if before is not None:
        found = tg.compare(before, graph, feeds=input_data or (), shapes=_by_name(test_input_shapes, graph))
        if not found:
            raise RuntimeError(f"the simplified graph gives other results:\n{found}")
