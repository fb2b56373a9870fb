"""Writes the inputs that fuzzing starts from: `python tests/fuzz/seeds.py FOLDER`.

The ONNX models are the onnx package's node tests and whatever our own tests of operators, rewrites and the
runtime give to a Session, which this records by running them.
"""

import hashlib
import io
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

TESTS = Path(__file__).parents[1]
sys.path[:0] = [str(TESTS), str(TESTS / "ops")]

import node_cases  # noqa: E402
from graph_def_seeds import graph_defs  # noqa: E402

import tensorgraft as tg  # noqa: E402
from harness import declare  # noqa: E402

LARGEST_SEED = 8192
LARGEST_LIST = 16
MOST_FED_ELEMENTS = 8192
SEEDS_PER_TEST = 6


def is_data(array):
    """Whether made-up numbers will do in its place. Sizes, axes, indices and scales have to stay."""
    narrow = array.dtype.itemsize < 4 and array.size > LARGEST_LIST
    return narrow or (array.dtype.kind == "f" and (array.ndim > 1 or array.size > 4))


def as_seed(model, feeds):
    """A small model that runs on made-up inputs and holds little that no reader looks at, or else None."""
    seed = onnx.ModelProto(
        ir_version=model.ir_version, opset_import=model.opset_import, functions=model.functions
    )
    graph = seed.graph
    graph.node.extend(model.graph.node)
    graph.sparse_initializer.extend(model.graph.sparse_initializer)
    graph.output.extend(onnx.ValueInfoProto(name=output.name) for output in model.graph.output)
    arrays = {
        name: np.asarray(feed) for name, feed in feeds.items() if isinstance(feed, np.ndarray | np.generic)
    }
    if sum(array.size for array in arrays.values()) > MOST_FED_ELEMENTS:
        return None
    weights = {weight.name for weight in model.graph.initializer}
    for value in model.graph.input:
        if value.name in weights:
            continue
        if value.name not in arrays or (not graph.input and value == model.graph.input[0]):
            graph.input.append(value)
        elif is_data(arrays[value.name]):
            graph.input.append(declare(value.name, arrays[value.name]))
        else:
            graph.initializer.append(numpy_helper.from_array(arrays[value.name], value.name))
    for weight in model.graph.initializer:
        array = numpy_helper.to_array(weight)
        if graph.input and is_data(array) and array.size > LARGEST_LIST:
            graph.input.append(declare(weight.name, array))
        else:
            graph.initializer.append(weight)
    return seed.SerializeToString() if seed.ByteSize() <= LARGEST_SEED else None


def node_test_models():
    for name in node_cases.case_names():
        case = node_cases.load_case(name)
        yield as_seed(
            case.model, dict(zip((value.name for value in case.model.graph.input), case.data_sets[0][0]))
        )


class Recorder:
    """A pytest plug-in that keeps the first few models of each test."""

    def __init__(self):
        self.seeds = {}

    @pytest.fixture(autouse=True)
    def record(self, request, monkeypatch):
        seeds = self.seeds.setdefault(request.node.name, set())

        class Session(tg.Session):
            def __init__(self, model, *arguments, **options):
                super().__init__(model, *arguments, **options)
                self.model = model

            def run(self, feeds, *arguments, **options):
                results = super().run(feeds, *arguments, **options)
                if isinstance(self.model, onnx.ModelProto) and len(seeds) < SEEDS_PER_TEST:
                    seeds.add(as_seed(self.model, feeds))
                return results

        monkeypatch.setattr(tg, "Session", Session)


def own_test_models():
    recorder = Recorder()
    folders = [
        str(TESTS / name) for name in ("ops", "rewrite", "runtime", "custom/test_speculative_operators.py")
    ]
    pytest.main(
        [
            *folders,
            "-q",
            "--tb=no",
            "-k",
            "not test_node_cases and not functions and not minilm and not pickle",
        ],
        [recorder],
    )
    return set().union(*recorder.seeds.values())


def one_of_each_kind(models):
    """The smallest for each set of operators and attributes. The fuzzer varies sizes and types by itself."""

    def kind(model):
        nodes = onnx.load_from_string(model).graph.node
        return frozenset(
            (node.op_type, len(node.input), *((a.name, a.s) for a in node.attribute)) for node in nodes
        )

    return {kind(model): model for model in sorted(filter(None, models), key=lambda m: (-len(m), m))}.values()


def numpy_files():
    def written(save, *arrays, **named):
        file = io.BytesIO()
        save(file, *arrays, **named)
        return file.getvalue()

    block = np.arange(24).reshape(2, 3, 4)
    types = ["?", "i1", "u2", ">i4", "i8", "f2", "f4", ">f8", "c8", ">c16", "U2", ">U3", "S2"]
    arrays = [block.astype(dtype, order=order) for dtype in types for order in "CF"]
    arrays += [np.float32(1), np.zeros((0, 3)), np.zeros(2, "i4,f4")]
    for array in arrays:
        yield written(np.save, array)
        yield written(np.savez, x=array, y=block)
        yield written(np.savez_compressed, array)
    for version in (2, 0), (3, 0):
        yield written(np.lib.format.write_array, block, version)
    yield written(np.savez)


def write(folder, seeds):
    folder.mkdir(parents=True, exist_ok=True)
    for seed in filter(None, seeds):
        (folder / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
    return folder


if __name__ == "__main__":
    root = Path(sys.argv[1])
    write(root / "numpy", numpy_files())
    write(root / "graph_def", graph_defs())
    write(root / "onnx", one_of_each_kind([*node_test_models(), *own_test_models()]))
