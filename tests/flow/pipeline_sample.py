"""A graph of two Python classes, a function used twice, an ONNX node and a TensorFlow node.

Its Python stages use PyTorch where that is installed.
"""

import importlib.util
import json

import numpy as np
import onnx
import onnx.parser
import pytest

import tensorgraft.compat.dataflow as df

HAS_TORCH = importlib.util.find_spec("torch") is not None
LIBRARIES = [
    "numpy",
    pytest.param("torch", marks=pytest.mark.skipif(not HAS_TORCH, reason="in make test-torch")),
]
REQUESTS = 50

ADD = """<ir_version: 6, opset_import: ["": 11]>
simple_add_model (int32[3] X1, int32[3] X2) => (int32[3] Y) { Y = Add(X1, X2) }"""
DEPLOYMENT = [
    (["onnx_node"], "0:0:0:0"),
    (["conv_model"], "0:0:2:0"),
    (["matmul_model"], "0:0:3:0"),
    (["pb_node"], "0:0:3:0"),
    (["convert_data0", "convert_data1"], "0:0:4:0"),
]


def field(number, payload):
    return bytes([number << 3 | 2, len(payload)]) + payload


def tensorflow_add():
    """A GraphDef that adds two float32[3] placeholders."""
    float32 = b"\x30\x01"
    shape = field(5, field(1, b"shape") + field(2, field(7, field(2, b"\x08\x03"))))
    placeholder = field(2, b"Placeholder") + field(5, field(1, b"dtype") + field(2, float32)) + shape
    names = [b"Placeholder", b"Placeholder_1"]
    add = field(1, b"add") + field(2, b"AddV2") + b"".join(field(3, name) for name in names)
    add += field(5, field(1, b"T") + field(2, float32))
    return b"".join(field(1, node) for node in [*(field(1, name) + placeholder for name in names), add])


def torch_stages():
    import torch

    @df.pyflow
    class ConvModel:
        def __init__(self, size):
            self.conv = torch.nn.Conv2d(3, 3, size, groups=3, bias=False)
            torch.nn.init.constant_(self.conv.weight, 1 / size**2)

        @df.method()
        @torch.inference_mode()
        def forward(self, x):
            return self.conv(x.float()).flatten()

    @df.pyflow
    class MatmulModel:
        def __init__(self, size):
            self.weight = torch.full((size**2,), 1 / size**2)

        @df.method()
        @torch.inference_mode()
        def forward(self, x):
            return x.float().reshape(3, -1) @ self.weight

    return ConvModel, MatmulModel, torch.from_numpy


def numpy_stages():
    @df.pyflow
    class Mean:
        def __init__(self, size):
            self.count = size**2

        @df.method()
        def forward(self, x):
            return x.reshape(3, -1).sum(1) / self.count

    return Mean, Mean, np.asarray


def check_sample(folder, library, placement):
    @df.pyflow
    def convert(means):
        return df.Tensor(np.array(means.tolist()).astype(np.int32))

    onnx.save(onnx.parser.parse_model(ADD), folder / "simple_model.onnx")
    (folder / "add.pb").write_bytes(tensorflow_add())
    files = {
        "add_graph": {
            "build_options": {},
            "inputs_tensor_desc": [{"data_type": "DT_INT32", "shape": [3]}] * 2,
        },
        "deploy": {
            "dynamic_schedule_enable": True,
            "batch_deploy_info": [{"flow_node_list": n, "logic_device_list": d} for n, d in DEPLOYMENT],
        },
        "placement": placement,
    }
    for name, document in files.items():
        (folder / name).write_text(json.dumps(document))
    config = str(folder / "add_graph")
    conv, matmul, as_input = torch_stages() if library == "torch" else numpy_stages()

    df.init(
        {
            "ge.experiment.data_flow_deploy_info_path": str(folder / "deploy"),
            "tensorgraft.placement": str(folder / "placement"),
        }
    )
    try:
        data = [df.FlowData() for _ in range(3)]
        left = convert.fnode().set_alias("convert_data0")(conv.fnode(32).set_alias("conv_model")(data[0]))
        right = convert.fnode().set_alias("convert_data1")(
            matmul.fnode(32).set_alias("matmul_model")(data[1])
        )
        first = df.GraphProcessPoint(
            df.Framework.ONNX, folder / "simple_model.onnx", compile_config_path=config
        )
        names = {"input_data_names": "Placeholder,Placeholder_1"}
        second = df.GraphProcessPoint(df.Framework.TENSORFLOW, folder / "add.pb", names, config)
        total = first.fnode(2, 1).set_alias("onnx_node")(left, right)
        graph = df.FlowGraph([second.fnode(2, 1).set_alias("pb_node")(total, data[2])])

        # These sums are exact in float32, so truncating the means is safe.
        pictures = np.random.default_rng(0).integers(0, 256, (REQUESTS, 2, 1, 3, 32, 32), np.int32)
        for index, (a, b) in enumerate(pictures):
            extra = df.Tensor(np.full(3, 1000 * index, np.int32))
            assert graph.feed(dict(zip(data, [as_input(a), as_input(b), extra])), timeout=30000) == 0
        for index, pair in enumerate(pictures):
            expected = pair.mean(axis=(1, 3, 4)).astype(int).sum(axis=0) + 1000 * index
            description = "TensorDesc(dtype=DT_INT32, shape=[3])"
            assert str(graph.fetch(timeout=30000)) == f"([Tensor({expected}, tensor_desc={description})], 0)"
    finally:
        df.finalize()
