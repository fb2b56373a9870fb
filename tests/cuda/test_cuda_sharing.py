"""Tensors that stay on a CUDA device, shared through DLPack and the ONNX Runtime adapter."""

import ctypes

import ml_dtypes
import numpy as np
import pytest

import tensorgraft as tg
import tensorgraft.compat.onnxruntime as ort
from cuda.on_stand_in import LEGACY_STREAM, on_stand_in
from cuda.test_cuda_driver import PRODUCTS, SIZE, X, assert_near, counted, squared

CUDA, CPU = "CUDAExecutionProvider", "CPUExecutionProvider"


class DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_uint64),
        ("device", ctypes.c_int32 * 2),
        ("rank", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


def inside(capsule):
    get_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    return DLTensor.from_address(
        get_pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
    )


def new_stream(cuda):
    stream = ctypes.c_void_p()
    cuda.call("cuStreamCreate", ctypes.byref(stream), 1)
    return stream


def pinned_like(cuda, array):
    address = ctypes.c_void_p()
    cuda.call("cuMemHostAlloc", ctypes.byref(address), ctypes.c_size_t(array.nbytes), 0)
    memory = (ctypes.c_byte * array.nbytes).from_address(address.value)
    return address, np.frombuffer(memory, array.dtype).reshape(array.shape)


class ForeignTensor:
    """Another library's, whose stream has yet to write it."""

    def __init__(self, cuda, array, stream):
        self.cuda, self.array, self.stream, self.address = cuda, array, stream, ctypes.c_uint64()
        size = ctypes.c_size_t(array.nbytes)
        cuda.call("cuMemAlloc_v2", ctypes.byref(self.address), size)
        source, elements = pinned_like(cuda, array)
        elements[...] = array
        cuda.call("cuMemcpyHtoDAsync_v2", self.address, source, size, stream)

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, *, stream):
        event = ctypes.c_void_p()
        self.cuda.call("cuEventCreate", ctypes.byref(event), 2)
        self.cuda.call("cuEventRecord", event, self.stream)
        self.cuda.call("cuStreamWaitEvent", ctypes.c_void_p(stream), event, 0)
        capsule = self.array.__dlpack__()
        inside(capsule).data, inside(capsule).device[:] = self.address.value, (2, 0)
        return capsule


@on_stand_in()
def test_a_foreign_tensor_is_read_in_place_after_its_stream_has_written_it(cuda):
    session = tg.Session(PRODUCTS, device="cuda")
    stream = new_stream(cuda)
    session.run({"x": ForeignTensor(cuda, X, stream)})
    x, results = ForeignTensor(cuda, 2 * X, stream), {}
    counts = counted(lambda: results.update(session.run({"x": x})))
    assert (counts["uploads"], counts["downloads"], counts["waits"]) == (0, 0, 1)
    cuda.call("cuMemFree_v2", x.address)
    assert isinstance(results["y"], tg.DeviceTensor)
    assert_near(results["y"].numpy(), squared(2 * X))
    assert_near(session.run({"x": ForeignTensor(cuda, X, stream)}, keep_on_device=False)["y"], squared(X))


@on_stand_in()
def test_weights_are_uploaded_once_wherever_the_results_go(cuda):
    session = tg.Session(PRODUCTS, device="cuda")
    session.run({"x": X})
    assert counted(lambda: session.run({"x": X}, keep_on_device=True))["uploads"] == 1


@pytest.mark.parametrize("is_default", [True, False])
@on_stand_in()
def test_a_result_is_not_overwritten_while_a_consumer_reads_it(cuda, is_default):
    session = tg.Session(PRODUCTS, device="cuda")
    stream = LEGACY_STREAM if is_default else new_stream(cuda)
    result = session.run({"x": X}, keep_on_device=True)["y"]
    capsule = result.__dlpack__(stream=stream.value)
    address = result.data_ptr()
    assert inside(capsule).data == address
    target, seen = pinned_like(cuda, X)
    cuda.call("cuMemcpyDtoHAsync_v2", target, ctypes.c_uint64(address), ctypes.c_size_t(X.nbytes), stream)
    del result, capsule
    assert session.run({"x": 2 * X}, keep_on_device=True)["y"].data_ptr() == address
    cuda.call("cuStreamSynchronize", stream)
    assert_near(seen, squared(X))


@on_stand_in()
def test_what_dlpack_is_told(cuda):
    tensor = tg.DeviceTensor(np.ones((2, 3), ml_dtypes.bfloat16), "cuda:1")
    assert tensor.__dlpack_device__() == (2, 1)
    capsule = tensor.__dlpack__(stream=-1, max_version=(1, 0))
    told = inside(capsule)
    assert (told.device[:], told.code, told.bits, told.lanes) == ([2, 1], 4, 16, 1)
    assert (told.shape[: told.rank], told.strides[: told.rank]) == ([2, 3], [3, 1])
    copy = tensor.__dlpack__(copy=True)
    assert inside(copy).data != told.data
    np.testing.assert_array_equal(np.from_dlpack(tg.DeviceTensor(X, "cuda"), device="cpu"), X)
    with pytest.raises(BufferError, match="only be copied to the CPU"):
        tensor.__dlpack__(dl_device=(2, 0))
    with pytest.raises(BufferError, match="cannot carry int4"):
        tg.DeviceTensor(np.ones(2, ml_dtypes.int4), "cuda").__dlpack__()


@on_stand_in()
def test_a_tensor_in_the_wrong_place_is_refused(cuda):
    with pytest.raises(tg.InvalidArgumentError, match="'x' is on cuda:1, but the Session runs on cuda"):
        tg.Session(PRODUCTS, device="cuda").run({"x": tg.DeviceTensor(X, "cuda:1")})
    binding = ort.InferenceSession(PRODUCTS.SerializeToString(), providers=[CUDA]).io_binding()
    with pytest.raises(tg.InvalidArgumentError, match="is not in the memory of cuda:0"):
        binding.bind_input("x", "cuda", 0, np.float32, X.shape, X.ctypes.data)


@on_stand_in()
def test_the_cuda_provider(cuda):
    assert (ort.get_available_providers(), ort.get_device()) == ([CUDA, CPU], "GPU")
    session = ort.InferenceSession(PRODUCTS.SerializeToString(), providers=[(CUDA, {"device_id": 1}), CPU])
    assert session.get_providers() == [CUDA, CPU]
    assert session.get_provider_options()[CUDA]["device_id"] == "1"
    for x in (
        X,
        ort.OrtValue.ortvalue_from_numpy(X, "cuda", 0),
        ort.OrtValue.ortvalue_from_numpy(X, "cuda", 1),
    ):
        (y,) = session.run(None, {"x": x})
        assert isinstance(y, np.ndarray)
        assert_near(y, squared(X))
    assert "cublasLtMatmul f32" in cuda.calls()

    session.set_providers([CUDA], [{"use_tf32": 1}])
    session.run(None, {"x": X})
    assert "cublasLtMatmul tf32" in cuda.calls()
    session.set_providers([CPU, CUDA])
    assert session.get_providers() == [CPU]


@on_stand_in(devices=0)
def test_the_cpu_stands_in_only_if_it_is_listed(cuda):
    model = PRODUCTS.SerializeToString()
    assert ort.get_available_providers() == [CPU]
    with pytest.raises(tg.UnsupportedError, match=f"finds no GPU.*list {CPU} too"):
        ort.InferenceSession(model, providers=[CUDA])
    with pytest.warns(UserWarning, match=f"finds no GPU.*using {CPU}"):
        assert ort.InferenceSession(model, providers=[CUDA, CPU]).get_providers() == [CPU]


@on_stand_in()
def test_a_binding_keeps_values_on_the_device(cuda):
    session = ort.InferenceSession(PRODUCTS.SerializeToString(), providers=[CUDA])
    x = ort.OrtValue.ortvalue_from_shape_and_type([SIZE, SIZE], np.float32, "cuda")
    binding = session.io_binding()
    binding.bind_ortvalue_input("x", x)
    binding.bind_output("y", "cuda")
    session.run_with_iobinding(binding)
    x.update_inplace(X)
    counts = counted(lambda: session.run_with_iobinding(binding))
    assert counts["uploads"] == counts["downloads"] == 0
    (y,) = binding.get_outputs()
    assert (y.device_name(), y.shape(), y.data_type(), y.element_type()) == (
        "cuda",
        [SIZE, SIZE],
        "tensor(float)",
        1,
    )
    assert ort.OrtValue.from_dlpack(y).data_ptr() == y.data_ptr()
    assert_near(binding.copy_outputs_to_cpu()[0], squared(X))

    foreign = ForeignTensor(cuda, 2 * X, LEGACY_STREAM)
    binding.bind_input("x", "cuda", 0, np.float32, X.shape, foreign.address.value)
    binding.bind_output("y")
    session.run_with_iobinding(binding)
    assert binding.get_outputs()[0].device_name() == "cpu"
    assert_near(binding.get_outputs()[0].numpy(), squared(2 * X))
