"""CANN's `dataflow` package on tensorgraft.flow: `import tensorgraft.compat.dataflow as df`.

Timeouts are in milliseconds, and -1 waits for ever.
"""

from tensorgraft.compat._imports import installer
from tensorgraft.compat.dataflow import flow_func, utils
from tensorgraft.compat.dataflow._batching import CountBatch, TimeBatch
from tensorgraft.compat.dataflow._codes import DfAbortException, DfException
from tensorgraft.compat.dataflow._graph import FlowGraph, FlowGraphProcessPoint
from tensorgraft.compat.dataflow._messages import FlowFlag, FlowInfo, Tensor, TensorDesc, alloc_tensor
from tensorgraft.compat.dataflow._models import Framework, GraphProcessPoint
from tensorgraft.compat.dataflow._nodes import FlowData, FlowNode, FlowOutput
from tensorgraft.compat.dataflow._pyflow import method, npu_model, pyflow
from tensorgraft.compat.dataflow._registry import msg_type_register
from tensorgraft.compat.dataflow._state import (
    finalize,
    get_running_device_id,
    get_running_instance_id,
    get_running_instance_num,
    init,
)
from tensorgraft.compat.dataflow._udf import FuncProcessPoint
from tensorgraft.compat.dataflow.data_type import (
    DT_BOOL,
    DT_DOUBLE,
    DT_FLOAT,
    DT_FLOAT16,
    DT_INT8,
    DT_INT16,
    DT_INT32,
    DT_INT64,
    DT_STRING,
    DT_UINT8,
    DT_UINT16,
    DT_UINT32,
    DT_UINT64,
)

__all__ = [
    "DT_BOOL",
    "DT_DOUBLE",
    "DT_FLOAT",
    "DT_FLOAT16",
    "DT_INT8",
    "DT_INT16",
    "DT_INT32",
    "DT_INT64",
    "DT_STRING",
    "DT_UINT8",
    "DT_UINT16",
    "DT_UINT32",
    "DT_UINT64",
    "CountBatch",
    "DfAbortException",
    "DfException",
    "FlowData",
    "FlowFlag",
    "FlowGraph",
    "FlowGraphProcessPoint",
    "FlowInfo",
    "FlowNode",
    "FlowOutput",
    "Framework",
    "FuncProcessPoint",
    "GraphProcessPoint",
    "Tensor",
    "TensorDesc",
    "TimeBatch",
    "alloc_tensor",
    "finalize",
    "flow_func",
    "get_running_device_id",
    "get_running_instance_id",
    "get_running_instance_num",
    "init",
    "method",
    "msg_type_register",
    "npu_model",
    "pyflow",
    "utils",
]

install = installer("dataflow")
