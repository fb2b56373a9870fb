import numpy as np
import pytest

from harness import Const, check_model, check_op, check_op_error, parse_model, random


def parts(z, dtype=np.float64):
    return np.stack([z.real, z.imag], -1).astype(dtype)


def joined(x):
    return x[..., 0] + (1j * x[..., 1] if x.shape[-1] == 2 else 0)


# Each radix, alone and mixed, and primes that take the chirp method, whole or at half length.
@pytest.mark.parametrize("length", [1, 2, 3, 4, 8, 20, 30, 49, 61, 64, 67, 134, 400, 1009, 1155])
def test_dft_of_any_length(length):
    real, both = random(2, length, 1, dtype=np.float64), random(2, length, 2, dtype=np.float64)
    check_op("DFT", [real], parts(np.fft.fft(joined(real))))
    check_op("DFT", [real], parts(np.fft.rfft(joined(real))), onesided=1)
    check_op("DFT", [real], parts(np.fft.ifft(joined(real))), inverse=1)
    check_op("DFT", [both], parts(np.fft.fft(joined(both))))
    check_op("DFT", [both], parts(np.fft.ifft(joined(both))), inverse=1)
    restored = np.fft.irfft(joined(both), length)[..., None]
    check_op("DFT", [both, np.int64(length)], restored, inverse=1, onesided=1)


@pytest.mark.parametrize("length", [3, 9])
def test_dft_cuts_or_pads_an_inner_axis(length):
    x = random(2, 5, 4, 2)
    expected = parts(np.fft.fft(joined(x), length, axis=1), np.float32)
    check_op("DFT", [x, np.int64(length), np.int64(-3)], expected)
    check_op("DFT", [x, Const(np.int32(length))], expected, opset=17)


@pytest.mark.parametrize(("width", "onesided"), [(1, 1), (1, 0), (2, 0)])
def test_stft(width, onesided):
    signal, window = random(2, 503, width), np.hanning(20).astype(np.float32)
    frames = np.lib.stride_tricks.sliding_window_view(joined(signal.astype(np.float64)), 20, axis=1)[:, ::5]
    transform = np.fft.rfft if onesided else np.fft.fft
    step, length = Const(np.int64(5)), np.int64(20)
    check_op("STFT", [signal, step, window], parts(transform(frames * window), np.float32), onesided=onesided)
    check_op("STFT", [signal, step, None, length], parts(transform(frames), np.float32), onesided=onesided)


def test_the_exported_phase_of_a_negative_real_bin_is_plus_pi():
    """The graph is how PyTorch's exporter spells `angle`."""
    text = """g (float[1,n,1] x) => (phase) {
        s = STFT(x, length, , length)  re = Gather<axis=3>(s, first)  im = Gather<axis=3>(s, second)
        ratio = Div(im, re)  a = Atan(ratio)  up = Add(a, pi)  down = Sub(a, pi)
        above = Greater(im, zero)  left = Less(re, zero)  turned = Where(above, up, down)
        phase = Where(left, turned, a) }"""
    integers = {"length": np.int64(20), "first": np.int64(0), "second": np.int64(1)}
    model = parse_model(text, pi=np.float32(np.pi), zero=np.float32(0), **integers)
    x = random(1, 200, 1)
    check_model(model, {"x": x}, np.angle(np.fft.rfft(x.reshape(1, 10, 20).astype(float))).astype(np.float32))


@pytest.mark.parametrize("op", ["HannWindow", "HammingWindow", "BlackmanWindow"])
@pytest.mark.parametrize("periodic", [0, 1])
def test_windows(op, periodic):
    check_op(op, [np.int64(17)], periodic=periodic)


def test_mel_weights():
    check_op(
        "MelWeightMatrix", [np.int64(80), np.int64(400), np.int64(16000), np.float32(20), np.float32(7600)]
    )


@pytest.mark.parametrize(
    ("op", "inputs", "message"),
    [
        ("DFT", [random(2, 4, 3)], r"1 \(real\) or 2 \(complex\)"),
        ("DFT", [random(2, 4, 1), np.int64(0)], "dft_length must be 1 or more"),
        ("DFT", [random(2, 0, 1)], "too short"),
        ("DFT", [random(2, 4, 1), None, np.int64(-1)], "axis -1 holds the parts"),
        ("STFT", [random(1, 8, 1), np.int64(0), random(4)], "frame_step must be 1 or more"),
        ("STFT", [random(1, 8, 1), np.int64(1), random(9)], "frames of 9 samples from a signal of 8"),
        ("STFT", [random(1, 8, 1), np.int64(1), random(4), np.int64(5)], "window"),
        ("STFT", [random(1, 8, 2), np.int64(1), random(4)], "onesided"),
        ("HannWindow", [np.int64(-1)], "size must be 0 or more"),
        ("MelWeightMatrix", [*np.int64([8, 16, 8000]), *np.float32([0, 9000])], "half the sample rate"),
    ],
)
def test_errors(op, inputs, message):
    check_op_error(op, inputs, message)
