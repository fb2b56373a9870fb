"""A function for each of ONNX's operators.

Each adds a node to the graph that its arguments belong to, so at least one must be a `Value`. The others may
be arrays, which keep their element type, or literals, which take the one that the operator calls for. An
attribute left at None has the operator's default. `ops.microsoft`, `ops.fused` and `ops.speculative` have the
operators of the domains com.microsoft, tensorgraft and tensorgraft.speculative, and `ops.ascend` Ascend's.
"""

from ._control_flow import if_ as if_
from ._control_flow import loop as loop
from ._control_flow import scan as scan
from ._control_flow import sequence_map as sequence_map
from ._generated import *  # noqa: F403
from ._generated import ascend as ascend
from ._generated import fused as fused
from ._generated import microsoft as microsoft
from ._generated import speculative as speculative
