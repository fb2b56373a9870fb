"""What the onnx package's node tests of ImageDecoder leave out."""

import io
import sys

import numpy as np
import pytest
from PIL import Image

from harness import check_op, check_op_error

GREY = np.uint8([[0, 100, 255]])


def encoded(pixels, kind="PNG"):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, kind)
    return np.frombuffer(file.getvalue(), np.uint8)


@pytest.mark.parametrize(
    "pixels", [GREY, GREY * np.uint16(257), np.stack([GREY] * 4, -1)], ids=["grey", "16 bits", "alpha"]
)
def test_any_image_gives_the_channels_that_are_asked_for(pixels):
    check_op("ImageDecoder", [encoded(pixels)], np.stack([GREY] * 3, -1))
    check_op("ImageDecoder", [encoded(pixels)], GREY[..., None], pixel_format="Grayscale")


@pytest.mark.parametrize("stream", [np.uint8([]), encoded(GREY)[:45], encoded(GREY, "GIF")])
def test_what_cannot_be_decoded_is_empty(stream):
    check_op("ImageDecoder", [stream], np.empty((0, 0, 3), np.uint8))


@pytest.mark.filterwarnings("error")
def test_a_palette_with_transparency():
    file = io.BytesIO()
    Image.fromarray(GREY).convert("P").save(file, "PNG", transparency=bytes([0, 128]))
    check_op("ImageDecoder", [np.frombuffer(file.getvalue(), np.uint8)], np.stack([GREY] * 3, -1))


def test_errors(monkeypatch):
    huge = encoded(GREY, "BMP").copy()
    huge[18:26] = np.int32([50_000, 50_000]).view(np.uint8)
    check_op_error("ImageDecoder", [huge], "too large to decode")
    check_op_error("ImageDecoder", [encoded(GREY)], "must be RGB, BGR or Grayscale", pixel_format="CMYK")
    check_op_error("ImageDecoder", [np.float32([1])], "must be a list of uint8")
    monkeypatch.setitem(sys.modules, "PIL", None)
    check_op_error("ImageDecoder", [np.uint8([1])], "needs Pillow")
