"""What the classes that are given to FuncProcessPoint use."""

from tensorgraft.compat.dataflow.flow_func.flow_func import *  # noqa: F403
from tensorgraft.compat.dataflow.flow_func.func_register import FlowFuncInfos as FlowFuncInfos
from tensorgraft.compat.dataflow.flow_func.func_register import FlowFuncRegister as FlowFuncRegister
from tensorgraft.compat.dataflow.flow_func.func_wrapper import init_wrapper as init_wrapper
from tensorgraft.compat.dataflow.flow_func.func_wrapper import proc_wrapper as proc_wrapper
