"""ONNX Runtime's list of its CPU kernels, held against our records by operator, version and type."""

import functools
import re
from collections import defaultdict

import numpy as np
import onnx
from node_cases import case_names, load_case
from onnxruntime.capi import _pybind_state as peer

import tensorgraft as tg
from harness import ENGINES, assert_close, check_op, make_model, op_model, random, run, run_onnxruntime
from tensorgraft import _native

LEFT_OUT = {
    "AttnLSTM": "no exporter, converter or optimiser writes it",
    "MaxpoolWithMask": "its schema says that it is for internal use, and does not define it",
    "SampleOp": "it is the example of how to add an operator",
    "SparseToDenseMatMul": "its input must be fed as a SparseTensor, which we do not have",
}
# Where ONNX Runtime's numbers cannot serve. These must still run, and give its types and shapes.
OTHER_NUMBERS = {
    ("Gather", "string"): "it copies only the first string of each slice",
    **{("Resize", element): "it rounds towards zero" for element in ("int8", "uint8", "int32")},
}
# Node tests that are not one plain node, draw random numbers, or use what ONNX Runtime does not have yet.
UNSUITED = "expanded|training|scatter.*mean"

KERNELS = [kernel for kernel in peer.get_all_opkernel_def() if kernel.provider == "CPUExecutionProvider"]
RECORDS, SCHEMAS = defaultdict(dict), defaultdict(dict)
for domain, name, since, _, signature in _native.operators():
    RECORDS[domain, name][since] = signature
for schema in peer.get_all_operator_schema():
    SCHEMAS[schema.domain, schema.name][schema.since_version] = schema


def in_force(table, kernel):
    versions = table[kernel.domain, kernel.op_name]
    return versions.get(max((since for since in versions if since <= kernel.version_range[0]), default=None))


def test_each_kernel_has_a_record_from_its_first_version():
    assert len(KERNELS) > 1000
    assert {kernel.op_name for kernel in KERNELS if not in_force(RECORDS, kernel)} == LEFT_OUT.keys()


def test_the_records_take_as_many_inputs_and_outputs():
    faults = set()
    for kernel in KERNELS:
        record, schema = in_force(RECORDS, kernel), in_force(SCHEMAS, kernel)
        for what in ("input", "output") if record else ():
            least, most = record[f"{what}_counts"]
            if most < getattr(schema, f"max_{what}") or least > max(getattr(schema, f"min_{what}"), 1):
                faults.add(f"{kernel.op_name}-{schema.since_version} takes only {least} to {most} {what}s")
    assert not faults


@functools.cache
def plainest_cases():
    """For each standard operator, the node and the inputs of its node tests that have the shortest names."""
    cases = defaultdict(list)
    for name in sorted((name for name in case_names() if not re.search(UNSUITED, name)), key=len):
        case = load_case(name)
        graph, inputs = case.model.graph, case.data_sets[0][0]
        if len(graph.node) == 1 and all(isinstance(x, np.ndarray) and 0 < x.size < 5000 for x in inputs):
            feeds = {value.name: x for value, x in zip(graph.input, inputs)}
            cases[graph.node[0].domain, graph.node[0].op_type].append((graph.node[0], feeds))
    return {key: found[:4] for key, found in cases.items()}


def converted(x, element):
    if element == "string":
        return x.astype(str).astype(object)
    dtype = onnx.helper.tensor_dtype_to_np_dtype(getattr(onnx.TensorProto, element.upper()))
    if dtype.kind in "iu" and x.dtype.kind == "f":
        # Small positive integers neither overflow nor divide by zero.
        x = np.abs(np.nan_to_num(x)) % 2 + 1
    with np.errstate(all="ignore"):
        return x.astype(dtype)


def trial(kernel, parameter, element):
    """A node test with that element type for the parameter, and ONNX Runtime's results, if it runs one."""
    formal = in_force(SCHEMAS, kernel).inputs
    for node, given in plainest_cases().get((kernel.domain, kernel.op_name), ()):
        names = [
            name for i, name in enumerate(node.input) if formal[min(i, len(formal) - 1)].typeStr == parameter
        ]
        if element == "string" and any(each.name == "pool_int64s" for each in node.attribute):
            continue
        try:
            feeds = given | {name: converted(given[name], element) for name in names if name}
            outputs = list(filter(None, node.output))
            model = make_model([node], feeds, outputs, domains={kernel.domain: kernel.version_range[0]})
            if any(names):
                return model, feeds, run_onnxruntime(model, feeds)
        except Exception:
            continue
    return None


def test_the_standard_operators_take_each_element_type():
    """Each operator and type is tried at the newest version that has it."""
    wanted = {
        (kernel.domain, kernel.op_name, parameter, listed[len("tensor(") : -1]): kernel
        for kernel in sorted(KERNELS, key=lambda kernel: kernel.version_range)
        for parameter, types in kernel.type_constraints.items()
        for listed in types
        if listed.startswith("tensor(")
    }
    tried, faults = 0, []
    for (_, name, parameter, element), kernel in wanted.items():
        if found := trial(kernel, parameter, element):
            tried += 1
            model, feeds, expected = found
            try:
                for engine in ENGINES:
                    results = run(model, feeds, engine)
                    if (name, element) in OTHER_NUMBERS:
                        assert [(y.dtype, y.shape) for y in results] == [(y.dtype, y.shape) for y in expected]
                    else:
                        assert_close(results, expected, rtol=1e-2, atol=1e-2)
            except (AssertionError, tg.Error) as error:
                faults.append(f"{name} with {parameter}={element}: {' '.join(str(error).split())[:200]}")
    assert tried > 900
    assert not faults, "\n".join(faults)


def test_reshape_before_opset_5():
    x = random(3, 4, 2)
    check_op("Reshape", [x], opset=4, shape=[0, -1])
    graph = tg.load(op_model("Reshape", [x], opset=4, shape=[0, -1])[0])
    tg.optimize(graph)
    assert_close(run_onnxruntime(graph.to_bytes(), {"x0": x}), [x.reshape(3, 8)])
