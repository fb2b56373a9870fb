"""The onnx package's backend interface: `prepare`, `run_model`, `run_node` and `supports_device`.

Keyword arguments that `tensorgraft.Session` knows go to it. This module needs the onnx package, for its
classes alone.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx.backend import base

import tensorgraft as tg
from tensorgraft._settings import refuse_misspelt

__all__ = ["Backend", "BackendRep", "is_compatible", "prepare", "run_model", "run_node", "supports_device"]

_SESSION_OPTIONS = ("threads", "engine", "precision")


class BackendRep(base.BackendRep):
    """A model that is ready to run."""

    def __init__(self, session: tg.Session) -> None:
        self.session = session
        """The Session that runs it."""

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes inputs by name or in the graph's order. The results can be indexed by position or name."""
        results = self.session.run(_by_name(inputs, self.session.inputs))
        names = [output.name for output in self.session.outputs]
        outputs: Any = base.namedtupledict("Outputs", names)
        return outputs(*(results[name] for name in names))  # type: ignore[no-any-return]


class Backend(base.Backend):
    """Runs models on the CPU."""

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> BackendRep:
        """Compiles a model. `threads`, `engine` and `precision` are passed on to the Session."""
        if not cls.supports_device(device):
            raise tg.UnsupportedError(f"the device must be 'CPU' but is {device!r}")
        # The onnx test runner passes its own keywords, such as `rtol`, through here.
        refuse_misspelt("option", kwargs, [*_SESSION_OPTIONS, "opset_version"])
        options = {key: kwargs[key] for key in _SESSION_OPTIONS if key in kwargs}
        return BackendRep(tg.Session(model, **options))

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Any = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """Runs one node, at `opset_version` if that is given and else at the newest of its domain."""
        names = [name for name in node.input if name]
        if not isinstance(inputs, Mapping):
            if len(inputs) != len(names):
                raise tg.InvalidArgumentError(f"the node has {len(names)} inputs but got {len(inputs)}")
            inputs = dict(zip(names, inputs))
        graph = onnx.helper.make_graph(
            [node],
            node.op_type,
            [_declare(name, value) for name, value in inputs.items()],
            [onnx.ValueInfoProto(name=name) for name in node.output if name],
        )
        opsets = {"": onnx.defs.onnx_opset_version(), "ai.onnx.ml": onnx.defs.onnx_ml_opset_version()}
        opsets[node.domain] = kwargs.get("opset_version", opsets.get(node.domain, 1))
        imports = [onnx.helper.make_opsetid(*opset) for opset in opsets.items()]
        return cls.prepare(onnx.helper.make_model(graph, opset_imports=imports), device, **kwargs).run(inputs)

    @classmethod
    def supports_device(cls, device: str) -> bool:
        """Whether this is the name of the CPU."""
        return device.partition(":")[0] == "CPU"

    @classmethod
    def is_compatible(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> bool:
        """Whether the device is supported. The model is checked only by `prepare`."""
        return cls.supports_device(device)


def _by_name(inputs: Any, declared: list[tg.ValueInfo]) -> Mapping[str, Any]:
    if isinstance(inputs, Mapping):
        return inputs
    values = inputs if isinstance(inputs, list | tuple) else [inputs]
    if len(values) != len(declared):
        declared = [info for info in declared if not info.has_default]
    if len(values) != len(declared):
        raise tg.InvalidArgumentError(f"the model needs {len(declared)} inputs but got {len(values)}")
    return {info.name: value for info, value in zip(declared, values)}


def _declare(name: str, value: Any) -> onnx.ValueInfoProto:
    if isinstance(value, list) and value and isinstance(value[0], np.ndarray):
        element = onnx.helper.np_dtype_to_tensor_dtype(value[0].dtype)
        return onnx.helper.make_tensor_sequence_value_info(name, element, None)
    array = np.asarray(value)
    element = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
    return onnx.helper.make_tensor_value_info(name, element, array.shape)


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
