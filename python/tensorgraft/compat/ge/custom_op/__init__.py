"""Operators written in Python. Their kernels run on the host's memory."""

from ._declarations import declared_operator, register_op
from ._kernels import (
    AnnotatedArgsContext,
    AnnotatedKernelArgs,
    AnnotatedKernelLaunchInfo,
    BaseCustomOp,
    EagerExecuteOp,
    EagerOpExecutionContext,
    OpBackend,
    WorkspaceAddr,
    clear_registered_op_impls,
    get_compile_platform_info,
    get_declare_launch_args_ctx,
    get_execute_ctx,
    get_registered_op_impl_by_descriptor_key,
    get_registered_op_impl_dicts,
    get_registered_op_impls,
    register_kernel,
    register_op_impl,
)

__all__ = [
    "AnnotatedArgsContext",
    "AnnotatedKernelArgs",
    "AnnotatedKernelLaunchInfo",
    "BaseCustomOp",
    "EagerExecuteOp",
    "EagerOpExecutionContext",
    "OpBackend",
    "WorkspaceAddr",
    "clear_registered_op_impls",
    "declared_operator",
    "get_compile_platform_info",
    "get_declare_launch_args_ctx",
    "get_execute_ctx",
    "get_registered_op_impl_by_descriptor_key",
    "get_registered_op_impl_dicts",
    "get_registered_op_impls",
    "register_kernel",
    "register_op",
    "register_op_impl",
]
