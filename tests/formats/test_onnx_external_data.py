"""Weights in a file beside the model, and saving that never leaves half a model."""

import os
import resource
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, numpy_helper

import tensorgraft as tg
from harness import make_model, parse_model, random
from programs import command_json, write_model

WEIGHT = np.float32([1, 2, 3])


def external(name, dims, **entries):
    tensor = TensorProto(
        name=name, dims=dims, data_type=TensorProto.FLOAT, data_location=TensorProto.EXTERNAL
    )
    for key, value in entries.items():
        tensor.external_data.add(key=key, value=str(value))
    return tensor


def external_model(folder, **entries):
    model = make_model([], {}, ["w"])
    model.graph.initializer.append(external("w", [3], **entries))
    return write_model(folder, model)


def scaling_model(seed=0):
    """Large enough to be mapped, with a weight on each side of the size that stays embedded."""
    weight = random(300_000, seed=seed)
    text = "g (float x) => (float[n] y) { t = Mul(x, w) y = Add(t, zero) }"
    return parse_model(text, opset=18, w=weight, zero=np.float32(0)), weight


def output_of(model, **feeds):
    return next(iter(tg.Session(model).run(feeds).values()))


def run_python(script, *arguments):
    environment = os.environ | {"PYTHONPATH": str(Path(tg.__file__).parents[1])}
    return subprocess.check_output([sys.executable, "-c", script, *arguments], env=environment, text=True)


@pytest.mark.parametrize("entries", [{"offset": 1, "length": 12}, {"offset": 1}])
def test_unaligned_data_in_a_subfolder(tmp_path, entries):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub/w.bin").write_bytes(b"-" + WEIGHT.tobytes() + b"-")
    assert output_of(external_model(tmp_path, location="./sub/w.bin", **entries)).tolist() == [1, 2, 3]


def test_the_hugging_face_cache(tmp_path):
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshots/main"
    blobs.mkdir()
    snapshot.mkdir(parents=True)
    blob = external_model(blobs, location="model.onnx_data").rename(blobs / "aa")
    WEIGHT.tofile(blobs / "bb")
    (snapshot / "model.onnx").symlink_to("../../blobs/aa")
    (snapshot / "model.onnx_data").symlink_to("../../blobs/bb")
    graph = tg.load(snapshot / "model.onnx")
    assert output_of(graph).tolist() == [1, 2, 3]

    before = blob.read_bytes()
    graph.save(snapshot / "model.onnx")
    assert blob.read_bytes() == before


def cached(cache, name, content, digit, is_shared, repository="models--a--b"):
    """Adds a file to a snapshot, as huggingface_hub does."""
    (cache / "blobs").mkdir(exist_ok=True)
    (cache / "blobs/.huggingface-shared-blobs").write_text("1\n")
    blob, link = cache / repository / "blobs" / digit, cache / repository / "snapshots/main" / name
    real = cache / "blobs" / (digit * 32)[:2] / (digit * 64)[:64] if is_shared else blob
    for path in (blob, link, real):
        path.parent.mkdir(parents=True, exist_ok=True)
    real.write_bytes(content)
    if is_shared:
        blob.symlink_to(os.path.relpath(real, blob.parent))
    link.symlink_to(os.path.relpath(blob, link.parent))
    return link


@pytest.mark.parametrize("model_is_shared", [False, True])
@pytest.mark.parametrize("data_is_shared", [False, True])
def test_the_cache_with_shared_blobs(tmp_path, model_is_shared, data_is_shared):
    content = external_model(tmp_path, location="model.onnx_data").read_bytes()
    model = cached(tmp_path, "onnx/model.onnx", content, "a", model_is_shared)
    cached(tmp_path, "onnx/model.onnx_data", WEIGHT.tobytes(), "b", data_is_shared)
    (tmp_path / "link.onnx").symlink_to(model)
    for path in (model, tmp_path / "link.onnx"):
        assert output_of(path).tolist() == [1, 2, 3]


@pytest.mark.parametrize("fault", ["no marker", "leaves the store", "other repository", "neighbour"])
def test_the_shared_store_leads_nowhere_else(tmp_path, fault):
    foreign = cached(tmp_path, "private", WEIGHT.tobytes(), "aaab", True, "models--c--d")
    location = foreign.resolve().name if fault == "neighbour" else "data"
    model = cached(
        tmp_path, "model.onnx", external_model(tmp_path, location=location).read_bytes(), "a", True
    )
    data = cached(tmp_path, "data", WEIGHT.tobytes(), "b", True)
    if fault == "no marker":
        (tmp_path / "blobs/.huggingface-shared-blobs").unlink()
    elif fault == "leaves the store":
        blob = data.resolve()
        blob.symlink_to(blob.rename(tmp_path / "outside"))
    elif fault == "other repository":
        data.unlink()
        data.symlink_to(tmp_path / "models--c--d/blobs/aaab")
    with pytest.raises(tg.Error, match="outside the model's folder|is missing"):
        tg.load(model)


def test_a_link_to_a_model_finds_the_data_beside_the_real_one(tmp_path):
    (tmp_path / "real").mkdir()
    WEIGHT.tofile(tmp_path / "real/w.bin")
    (tmp_path / "link.onnx").symlink_to(external_model(tmp_path / "real", location="w.bin"))
    assert output_of(tmp_path / "link.onnx").tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"location": "absent.bin"}, "absent.bin is missing"),
        ({"location": "../outside.bin"}, "is outside the model's folder"),
        ({"location": "{root}/outside.bin"}, "is outside the model's folder"),
        ({"location": "link.bin"}, "is a link to .* outside the model's folder"),
        ({"location": "pointer.bin"}, "pointer.bin is a Git LFS pointer"),
        ({"location": "."}, "is a folder"),
        ({}, "names no file"),
        ({"location": "w.bin", "offset": 4}, "needs 12 bytes at offset 4 of w.bin, which has only 12"),
        ({"location": "w.bin", "offset": 2**64 - 4}, "which has only 12"),
        ({"location": "w.bin", "offset": -4}, "offset '-4', which is not a count of bytes"),
        ({"location": "w.bin", "length": 8}, "needs 12 bytes but has 8"),
    ],
)
def test_bad_external_data(tmp_path, entries, message):
    folder = tmp_path / "model"
    folder.mkdir()
    WEIGHT.tofile(tmp_path / "outside.bin")
    WEIGHT.tofile(folder / "w.bin")
    (folder / "link.bin").symlink_to("../outside.bin")
    (folder / "pointer.bin").write_text("version https://git-lfs.github.com/spec/v1\n")
    path = external_model(folder, **{key: str(value).format(root=tmp_path) for key, value in entries.items()})
    with pytest.raises(tg.Error, match="tensor 'w': .*" + message):
        tg.load(path)


def test_bytes_have_no_folder(tmp_path):
    with pytest.raises(tg.FileError, match="must be loaded by its path"):
        tg.load(external_model(tmp_path, location="w.bin").read_bytes())


def test_other_tools_read_our_external_data(tmp_path):
    model, weight = scaling_model()
    path = tmp_path / "out.onnx"
    tg.load(model).save(path, external_data=True)
    assert path.stat().st_size < 1000
    onnx.checker.check_model(path)
    np.testing.assert_array_equal(numpy_helper.to_array(onnx.load(path).graph.initializer[0]), weight)
    [result] = onnxruntime.InferenceSession(path).run(None, {"x": np.array(2, np.float32)})
    np.testing.assert_array_equal(result, 2 * weight)


@pytest.mark.parametrize("external_data", [False, True])
def test_saving_over_a_loaded_model(tmp_path, external_data):
    path = tmp_path / "model.onnx"
    (first, first_weight), (second, second_weight) = scaling_model(1), scaling_model(2)
    tg.load(first).save(path, external_data=external_data)
    path.chmod(0o600)
    loaded = tg.load(path)
    loaded.save(path, external_data=external_data)
    np.testing.assert_array_equal(output_of(path, x=np.float32(1)), first_weight)
    tg.load(second).save(path, external_data=external_data)
    np.testing.assert_array_equal(output_of(path, x=np.float32(1)), second_weight)
    np.testing.assert_array_equal(output_of(loaded, x=np.float32(1)), first_weight)
    assert sorted(os.listdir(tmp_path)) == ["model.onnx", "model.onnx.data"][: 1 + external_data]
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("external_data", [False, True])
def test_a_save_that_runs_out_of_room_changes_nothing(tmp_path, external_data):
    path = tmp_path / "model.onnx"
    tg.load(scaling_model(1)[0]).save(path, external_data=external_data)
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    graph = tg.load(scaling_model(2)[0])
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        with pytest.raises(tg.FileError, match="cannot write .*model.onnx"):
            graph.save(path, external_data=external_data)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


def save_scaling(path, seed):
    model, weight = scaling_model(seed)
    tg.load(model).save(path, external_data=True)
    return weight


@pytest.mark.parametrize(
    ("keep", "name"),
    [(os.rename, "old.onnx"), (shutil.copy, "old.onnx"), (shutil.copy, "model.onnx.bak"), (os.link, "old")],
)
def test_a_save_keeps_the_data_of_another_model(tmp_path, keep, name):
    path = tmp_path / "model.onnx"
    first = save_scaling(path, 1)
    keep(path, tmp_path / name)
    for seed in (2, 3, 4):
        newest = save_scaling(path, seed)
        np.testing.assert_array_equal(output_of(path, x=np.float32(1)), newest)
        np.testing.assert_array_equal(output_of(tmp_path / name, x=np.float32(1)), first)
        assert len(os.listdir(tmp_path)) == 4


@pytest.mark.parametrize(("name", "location"), [("other.onnx", "sub/"), ("sub/other.json", "")])
def test_a_save_keeps_data_that_is_read_from_above_or_by_a_model_in_text(tmp_path, name, location):
    path = tmp_path / "sub/model.onnx"
    path.parent.mkdir()
    first = save_scaling(path, 1)
    other = onnx.load(path, load_external_data=False)
    other.graph.initializer[0].external_data[0].value = location + "model.onnx.data"
    onnx.save(other, tmp_path / name)
    save_scaling(path, 2)
    np.testing.assert_array_equal(
        numpy_helper.to_array(onnx.load(tmp_path / name).graph.initializer[0]), first
    )


def test_a_save_keeps_a_file_that_is_not_its_models(tmp_path):
    (tmp_path / "model.onnx.data").write_text("notes")
    for seed in (1, 2):
        save_scaling(tmp_path / "model.onnx", seed)
    assert (tmp_path / "model.onnx.data").read_text() == "notes"


def test_a_link_to_the_model_does_not_keep_its_old_data(tmp_path):
    save_scaling(tmp_path / "model.onnx", 1)
    (tmp_path / "latest.onnx").symlink_to("model.onnx")
    weight = save_scaling(tmp_path / "model.onnx", 2)
    np.testing.assert_array_equal(output_of(tmp_path / "latest.onnx", x=np.float32(1)), weight)
    assert sorted(os.listdir(tmp_path)) == ["latest.onnx", "model.onnx", "model.onnx.data"]


def test_saves_that_overlap_leave_one_whole_model(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        weights = list(pool.map(lambda seed: save_scaling(tmp_path / "model.onnx", seed), range(8)))
    result = output_of(tmp_path / "model.onnx", x=np.float32(1))
    assert any(np.array_equal(result, weight) for weight in weights)
    assert sorted(os.listdir(tmp_path)) == ["model.onnx", "model.onnx.data"]


def test_places_that_cannot_be_saved_to(tmp_path):
    graph = tg.load(make_model([], {"x": WEIGHT}, ["x"]))
    for path, message in [(tmp_path, "it is a folder"), (tmp_path / "a/b.onnx", "its folder does not exist")]:
        with pytest.raises(tg.FileError, match=message):
            graph.save(path)
    assert os.listdir(tmp_path) == []


@pytest.mark.plain_build
def test_a_model_of_over_2_gb(tmp_path):
    count = 2**28 + 1
    model = make_model([], {}, ["a", "b"])
    model.graph.initializer.extend(
        [external("a", [count], location="big"), external("b", [count], location="big", offset=4 * count)]
    )
    # The file is all holes but for the two ends of each weight.
    with open(tmp_path / "big", "wb") as data:
        for mark, index in enumerate([0, count - 1, count, 2 * count - 1], 1):
            data.seek(4 * index)
            data.write(np.float32(mark).tobytes())
    path = write_model(tmp_path, model)
    assert command_json("inspect", path)["weight_bytes"] == 8 * count
    with pytest.raises(tg.UnsupportedError, match="2 GB"):
        tg.load(path).to_bytes()

    script = "import sys, tensorgraft as tg; tg.load(sys.argv[1]).save(sys.argv[1])"
    status = run_python(script + "; print(open('/proc/self/status').read())", path)
    assert int(status.split("VmHWM:")[1].split()[0]) < 100_000

    ends = []
    for tensor in onnx.load(path, load_external_data=False).graph.initializer:
        place = onnx.external_data_helper.ExternalDataInfo(tensor)
        assert (place.location, place.length) == ("model.onnx.data", 4 * count)
        ends += np.memmap(tmp_path / place.location, np.float32, "r", place.offset, count)[[0, -1]].tolist()
    assert ends == [1, 2, 3, 4]
