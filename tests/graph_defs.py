"""Writes TensorFlow GraphDefs without TensorFlow. A graph is its nodes' bytes, joined."""

FLOAT, INT32, STRING, BOOL, RESOURCE = 1, 3, 7, 10, 20


def varint(value):
    value %= 2**64
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    value = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(value)) + value


def node(name, op, *inputs, **attributes):
    entries = [field(5, field(1, key) + field(2, value)) for key, value in attributes.items()]
    return field(1, b"".join([field(1, name), field(2, op), *(field(3, i) for i in inputs), *entries]))


def shape_of(sizes):
    return b"".join(field(2, field(1, size)) for size in sizes)


def placeholder(name, sizes=(3,), dtype=FLOAT):
    shape = field(3, 1) if sizes is None else shape_of(sizes)
    return node(name, "Placeholder", dtype=field(6, dtype), shape=field(7, shape))


def constant(name, dtype, sizes, values=b""):
    return node(name, "Const", value=field(8, field(1, dtype) + field(2, shape_of(sizes)) + values))


def ints(*values):
    return field(1, b"".join(field(3, value) for value in values))
