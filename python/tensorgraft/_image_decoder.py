"""ONNX's ImageDecoder, which is a joint to Pillow."""

import io
from typing import Any

import numpy as np
import numpy.typing as npt

from tensorgraft._errors import InvalidArgumentError, UnsupportedError
from tensorgraft._operators import operator
from tensorgraft._sizes import TensorType

# Those that the specification lists. Pillow knows more, and would start Ghostscript for one of them.
_FORMATS = ("BMP", "JPEG", "JPEG2000", "PNG", "PPM", "TIFF", "WEBP")
_CHANNELS = {"RGB": 3, "BGR": 3, "Grayscale": 1}


def _infer(encoded_stream: TensorType, *, pixel_format: str) -> TensorType:
    if pixel_format not in _CHANNELS:
        raise InvalidArgumentError(f"pixel_format must be RGB, BGR or Grayscale but is {pixel_format!r}")
    if encoded_stream.dtype != np.uint8 or len(encoded_stream.shape) != 1:
        raise InvalidArgumentError("the encoded stream must be a list of uint8")
    return TensorType(encoded_stream.dtype, (None, None, _CHANNELS[pixel_format]))


def _decode(encoded_stream: npt.NDArray[np.uint8], *, pixel_format: str = "RGB") -> npt.NDArray[Any]:
    """Decodes an image file's bytes into [height, width, channels]."""
    try:
        from PIL import Image
    except ImportError:
        raise UnsupportedError("ImageDecoder needs Pillow; pip install 'tensorgraft[images]'") from None
    try:
        with Image.open(io.BytesIO(encoded_stream.tobytes()), formats=_FORMATS) as opened:
            image: Image.Image = opened
            if image.mode.startswith("I"):
                # Pillow would clip 16-bit greys at 255.
                image = Image.fromarray((np.asarray(image) >> 8).clip(0, 255).astype(np.uint8))
            # Transparency is dropped, which Pillow would warn of for a palette.
            image.info.pop("transparency", None)
            pixels = np.atleast_3d(np.array(image.convert("L" if pixel_format == "Grayscale" else "RGB")))
    except Image.DecompressionBombError as error:
        raise InvalidArgumentError(f"the image is too large to decode: {error}") from None
    except (OSError, SyntaxError, ValueError):
        # The specification asks for an empty result.
        return np.empty((0, 0, _CHANNELS[pixel_format]), np.uint8)
    return pixels[..., ::-1] if pixel_format == "BGR" else pixels


operator("ImageDecoder", "", infer=_infer)(_decode)
