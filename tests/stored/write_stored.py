"""Writes a file of each stored format into a new folder, with the release whose files are to be kept.

PYTHONPATH=RELEASE/python:tests python tests/stored/write_stored.py tests/stored/VERSION
"""

import json
import pickle
import sys
from pathlib import Path

from onnx import helper
from stored_cases import OPERATOR_FILES, layer

import tensorgraft as tg
from harness import Const, make_model

PLACEMENT = {
    "ray_address": "auto",
    "default": {"where": "thread", "capacity": 5},
    "stages": {"double": {"replicas": 3, "capacity": 2, "timeout": None}},
}
DEPLOYMENT = {
    "dynamic_schedule_enable": False,
    "keep_logic_device_order": True,
    "batch_deploy_info": [
        {
            "flow_node_list": ["first"],
            "logic_device_list": "0:0:0~1:0,0:0:4:0",
            "redundant_logic_device_list": "0:0:5:0",
            "invoke_list": [],
        }
    ],
    "deploy_info": [{"flow_node_name": "second", "logic_device_id": "0:0:0~1"}],
}


def graph_of(domain, cases):
    nodes, feeds, constants, outputs = [], {}, {}, []
    for name, case in cases.items():
        inputs = ["" if x is None else f"{name}.x{i}" for i, x in enumerate(case.inputs)]
        results = [f"{name}.y{i}" for i in range(len(case.expected))]
        nodes.append(helper.make_node(case.op, inputs, results, domain=domain, **case.attributes))
        feeds |= case.feeds(name)
        constants |= {key: x.value for key, x in zip(inputs, case.inputs) if isinstance(x, Const)}
        outputs += results
    return tg.load(make_model(nodes, feeds, outputs, constants, domains={domain: 1}))


def write(folder):
    folder.mkdir()
    for name, (domain, cases) in OPERATOR_FILES.items():
        graph_of(domain, cases).save(folder / name)
    graph = tg.load(layer())
    tg.optimize(graph, fuse=True)
    graph.save(folder / "fused_layer.onnx")
    pickled = {
        "graph": graph,
        "session": tg.Session(graph, threads=3),
        "reference_session": tg.Session(layer(), engine="reference", threads=1),
        "bf16_session": tg.Session(layer(), precision="bf16"),
    }
    for name, value in pickled.items():
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(value))
    for name, document in {"placement": PLACEMENT, "deployment": DEPLOYMENT}.items():
        (folder / f"{name}.json").write_text(json.dumps(document, indent=2) + "\n")


if __name__ == "__main__":
    write(Path(sys.argv[1]))
