"""A small, sound GraphDef for each TensorFlow operator that the importer translates in a way of its own."""

import numpy as np

from graph_defs import BOOL, FLOAT, INT32, STRING, constant, field, ints, node, placeholder

IMAGE = (1, 4, 6, 4)
VOLUME = (1, 3, 4, 4, 2)
MATRIX = (4, 4)
WINDOW = {"strides": [1, 2, 2, 1], "padding": "SAME"}
POOL = {"ksize": [1, 2, 3, 1], **WINDOW}
CUBE = {"strides": [1] * 5, "padding": "VALID"}
EXPLICIT = {"padding": "EXPLICIT", "explicit_paddings": [0, 0, 1, 0, 2, 1, 0, 0], "dilations": [1, 2, 1, 1]}
MASKS = {"begin_mask": 1, "end_mask": 8, "ellipsis_mask": 2, "new_axis_mask": 4, "shrink_axis_mask": 16}
PAIRS = [[0, 0], [1, 2], [0, 1], [0, 0]]
UNARY = """Abs Erfc Exp Identity IdentityN IsNan LeakyRelu LogSoftmax Neg OnesLike Rank Relu6 Rsqrt Shape Size
    Softmax Square ZerosLike"""
BINARY = "AddN AddV2 DivNoNan FloorDiv FloorMod Less Maximum Mul NotEqual Pack Pow SquaredDifference"

# The operator, its inputs and its attributes. A tuple is a float Placeholder of that shape; a list or a
# number, a constant.
CASES = [
    *((op, [IMAGE], {}) for op in UNARY.split()),
    *((op, [IMAGE, IMAGE], {}) for op in BINARY.split()),
    *((op, [[7, -5], [2, 3]], {}) for op in ("FloorDiv", "FloorMod", "BitwiseAnd")),
    *((op, [IMAGE, [1, 2]], {"keep_dims": True}) for op in ("Mean", "Sum", "Max", "Prod")),
    *((op, [IMAGE], POOL) for op in ("MaxPool", "AvgPool")),
    *((op, [VOLUME], {"ksize": [1, 2, 2, 2, 1], **CUBE}) for op in ("MaxPool3D", "AvgPool3D")),
    *((op, [IMAGE], {"block_size": 2}) for op in ("DepthToSpace", "SpaceToDepth")),
    *((op, [[True, False, True, True], MATRIX, MATRIX], {}) for op in ("Select", "SelectV2")),
    *(
        (op, [IMAGE, sizes], {"half_pixel_centers": centres, "align_corners": not centres})
        for op in ("ResizeBilinear", "ResizeNearestNeighbor")
        for sizes, centres in (([8, 12], True), ([5, 7], False))
    ),
    *(("FusedBatchNormV3", [IMAGE, *[(4,)] * 4], {"is_training": flag}) for flag in (False, True)),
    ("All", [[True, False], 0], {}),
    ("ArgMax", [IMAGE, 1], {}),
    ("BatchMatMulV2", [IMAGE, IMAGE], {"adj_y": True}),
    ("BatchToSpaceND", [(4, 2, 3, 1), [2, 2], [[0, 1], [1, 0]]], {}),
    ("BiasAdd", [IMAGE, (4,)], {"data_format": "NCHW"}),
    ("BroadcastTo", [(4,), [3, 4]], {}),
    ("Cast", [IMAGE], {"DstT": field(6, INT32)}),
    ("ConcatV2", [IMAGE, IMAGE, 3], {}),
    ("Conv2D", [IMAGE, (3, 3, 4, 2)], WINDOW),
    ("Conv2D", [IMAGE, (2, 2, 2, 2)], EXPLICIT),
    ("Conv2DBackpropInput", [list(IMAGE), (3, 3, 4, 2), (1, 2, 3, 2)], WINDOW),
    ("Conv3D", [VOLUME, (2, 2, 2, 2, 3)], CUBE),
    ("Cumsum", [IMAGE, 1], {"reverse": True, "exclusive": True}),
    ("DepthwiseConv2dNative", [IMAGE, (3, 3, 4, 2)], WINDOW),
    ("Einsum", [MATRIX, MATRIX], {"equation": "ab,cb->ac"}),
    ("ExpandDims", [IMAGE, -1], {}),
    ("Fill", [[2, 3], 1.5], {}),
    ("GatherNd", [IMAGE, [[0, 1]]], {}),
    ("GatherV2", [IMAGE, [[0, 3]], 1], {"batch_dims": 1}),
    ("GatherV2", [IMAGE, [0, 3], 2], {}),
    ("MatMul", [MATRIX, MATRIX], {"transpose_a": True}),
    ("MatrixBandPart", [MATRIX, 1, 0], {}),
    ("MirrorPad", [IMAGE, PAIRS], {"mode": "REFLECT"}),
    ("OneHot", [[0, 2], 3, 1.0, 0.0], {"axis": 0}),
    ("Pad", [IMAGE, PAIRS], {}),
    ("PadV2", [IMAGE, PAIRS, 0.5], {}),
    ("Range", [1, 9, 2], {}),
    ("Reshape", [IMAGE, [-1, 8]], {}),
    ("ReverseV2", [IMAGE, [1]], {}),
    ("Slice", [MATRIX, [1, 0], [2, -1]], {}),
    ("SpaceToBatchND", [IMAGE, [2, 2], [[1, 1], [0, 2]]], {}),
    ("Split", [3, IMAGE], {"num_split": 2}),
    ("SplitV", [IMAGE, [1, -1], 2], {"num_split": 2}),
    ("Squeeze", [IMAGE], {"squeeze_dims": [0]}),
    ("StridedSlice", [IMAGE, [0, 0, 0, 4, 1], [1, 0, 0, 0, 2], [1, 1, 1, -2, 1]], MASKS),
    ("Tile", [MATRIX, [2, 3]], {}),
    ("TopKV2", [IMAGE, 2], {}),
    ("Transpose", [IMAGE, [0, 3, 1, 2]], {}),
    ("Unpack", [IMAGE], {"num": 4, "axis": 1}),
]


def attribute(value):
    if isinstance(value, list):
        return ints(*value)
    return value if isinstance(value, bytes) else field({str: 2, int: 3, bool: 5}[type(value)], value)


def operand(name, value, through_pool):
    if isinstance(value, tuple):
        if not through_pool or value != IMAGE:
            return placeholder(name, value)
        # What follows a pooling is translated in the other layout.
        pool = node(name, "MaxPool", f"{name}_in", padding=attribute("SAME"))
        return placeholder(f"{name}_in", (-1, *value[1:])) + pool
    array = np.asarray(value)
    if array.dtype.kind == "f":
        return constant(name, FLOAT, array.shape, field(4, array.astype("f4").tobytes()))
    dtype, number = (BOOL, 11) if array.dtype.kind == "b" else (INT32, 7)
    return constant(name, dtype, array.shape, b"".join(field(number, int(entry)) for entry in array.flat))


def graph_defs():
    version = field(4, field(1, 1000))
    for op, inputs, attributes in CASES:
        names = [f"x{i}" for i in range(len(inputs))]
        last = node("y", op, *names, **{key: attribute(value) for key, value in attributes.items()})
        for through_pool in {False, IMAGE in inputs}:
            yield b"".join(operand(*pair, through_pool) for pair in zip(names, inputs)) + last + version
    for dtype, values in [(STRING, field(8, "a")), (FLOAT, field(5, bytes(8))), (BOOL, field(4, bytes(3)))]:
        yield constant("x", dtype, [3], values) + node("y", "Identity", "x", "^x") + version
