"""The .npy and .npz reader and writer, through the command and against NumPy's own."""

import os

import ml_dtypes
import numpy as np
import pytest

from harness import make_model
from programs import command, command_error, write_model

NUMBERS = np.arange(24).reshape(2, 3, 4) - 5
CODES = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", ">f4", ">i8"]
ARRAYS = {code: NUMBERS.astype(code) for code in CODES} | {
    "complex": (NUMBERS * (1 + 2j)).astype("c8"),
    "big-endian complex": (NUMBERS * (1 + 2j)).astype(">c16"),
    "column-major": np.asfortranarray(NUMBERS),
    "scalar": np.array(2.5),
    "empty": np.zeros((0, 3)),
    "text": np.array([["a", ""], ["\u00e9\u4e2d", "\U0001f600 x"]]).T,
    "big-endian text": np.array(["\u00e9", "ab"], ">U2"),
    "/a/path/\u00e9:0": np.arange(400_000),
}


def echo_model(folder, arrays):
    native = {name: array.astype(array.dtype.newbyteorder("=")) for name, array in arrays.items()}
    return write_model(folder, make_model([], native, list(arrays)))


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_archives_of_every_type(tmp_path, save):
    save(tmp_path / "in.npz", **ARRAYS)
    command("run", echo_model(tmp_path, ARRAYS), tmp_path / "in.npz", "--save", tmp_path / "out.npz")
    with np.load(tmp_path / "out.npz") as results:
        assert list(results) == list(ARRAYS)
        for name, array in ARRAYS.items():
            assert results[name].dtype == array.dtype.newbyteorder("="), name
            np.testing.assert_array_equal(results[name], array, name)


def test_an_unnamed_array_feeds_the_one_input(tmp_path):
    np.savez(tmp_path / "in.npz", NUMBERS)
    command("run", echo_model(tmp_path, {"x": NUMBERS}), tmp_path / "in.npz", "--save", tmp_path / "y.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), NUMBERS)

    model = echo_model(tmp_path, {"x": NUMBERS, "z": NUMBERS})
    assert "say which one" in command_error("run", model, tmp_path / "in.npz")
    command("run", model, f"z={tmp_path}/in.npz", "--output", "z", "--save", tmp_path / "z.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "z.npy"), NUMBERS)
    np.savez(tmp_path / "in.npz", NUMBERS, NUMBERS)
    assert "have no names" in command_error("run", model, tmp_path / "in.npz")
    command("run", echo_model(tmp_path, {"arr_0": NUMBERS, "arr_1": NUMBERS}), tmp_path / "in.npz")


def test_extensions_in_any_case(tmp_path):
    model = echo_model(tmp_path, {"x": NUMBERS})
    with open(tmp_path / "IN.NPZ", "wb") as file:
        np.savez(file, x=NUMBERS)
    command("run", model, tmp_path / "IN.NPZ", "--save", tmp_path / "out.Npz")
    command("run", model, tmp_path / "out.Npz", "--save", tmp_path / "OUT.NPY")
    np.testing.assert_array_equal(np.load(tmp_path / "OUT.NPY"), NUMBERS)
    command("draw", model, "-o", tmp_path / "MODEL.DOT")
    assert "digraph" in (tmp_path / "MODEL.DOT").read_text()


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_every_version_of_npy(tmp_path, version):
    with open(tmp_path / "x.npy", "wb") as file:
        np.lib.format.write_array(file, NUMBERS, version)
    command("run", echo_model(tmp_path, {"x": NUMBERS}), tmp_path / "x.npy", "--save", tmp_path / "y.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), NUMBERS)


def test_float32_stands_in_for_a_type_that_numpy_lacks(tmp_path):
    x = np.float32([1.001, -300.7])
    np.save(tmp_path / "x.npy", x)
    model = echo_model(tmp_path, {"x": x.astype(ml_dtypes.bfloat16)})
    command("run", model, tmp_path / "x.npy", "--save", tmp_path / "y.npy")
    assert np.load(tmp_path / "y.npy").tolist() == x.astype(ml_dtypes.bfloat16).astype(np.float32).tolist()


@pytest.mark.parametrize(
    ("name", "array", "damage", "message"),
    [
        ("x.npy", NUMBERS, lambda data: b"", "is empty"),
        ("x.npy", NUMBERS, lambda data: b"1,2,3", "is not an .npy file"),
        ("x.npy", NUMBERS, lambda data: data[:30], "ends within its header"),
        ("x.npy", NUMBERS, lambda data: data[:-1], "int64[2,3,4] needs 192 bytes but has 191"),
        ("x.npy", NUMBERS, lambda data: data.replace(b"(2, 3", b"(2,-3"), "has a damaged header"),
        ("x.npy", np.array([{}]), bytes, "holds pickled Python objects"),
        ("x.npy", np.zeros(1, "i4,f4"), bytes, "holds a structured array"),
        ("x.npy", np.zeros(1, "M8[s]"), bytes, "has the element type '<M8[s]'"),
        ("x.npz", NUMBERS, lambda data: data[:-30], "is truncated or damaged"),
        ("x.npz", NUMBERS, lambda data: data[:250] + b"?" + data[251:], "is truncated or damaged"),
        ("x.npz", NUMBERS, lambda data: b"words", "is not an .npz file"),
    ],
    ids=range(11),
)
def test_bad_files(tmp_path, name, array, damage, message):
    path = tmp_path / name
    np.save(path, array) if name.endswith(".npy") else np.savez(path, x=array)
    path.write_bytes(damage(path.read_bytes()))
    error = command_error("run", echo_model(tmp_path, {"x": NUMBERS}), path, "--save", tmp_path / "out.npz")
    assert name in error
    assert message in error
    assert sorted(os.listdir(tmp_path)) == ["model.onnx", name]
