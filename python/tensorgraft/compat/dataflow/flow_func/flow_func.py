"""The module in which CANN defines the package's classes and constants."""

from tensorgraft.compat.dataflow._balance import AffinityPolicy as AffinityPolicy
from tensorgraft.compat.dataflow._balance import BalanceConfig as BalanceConfig
from tensorgraft.compat.dataflow._logger import FlowFuncLogger as FlowFuncLogger
from tensorgraft.compat.dataflow._logger import logger as logger
from tensorgraft.compat.dataflow._queues import FlowMsgQueue as FlowMsgQueue
from tensorgraft.compat.dataflow.flow_func._constants import *  # noqa: F403
from tensorgraft.compat.dataflow.flow_func._context import FlowMsg as FlowMsg
from tensorgraft.compat.dataflow.flow_func._context import MetaRunContext as MetaRunContext
from tensorgraft.compat.dataflow.flow_func._params import PyMetaParams as PyMetaParams
