"""Where ONNX Runtime defines these classes, and so where some scripts import them from."""

from .._binding import IOBinding
from .._session import InferenceSession
from .._values import OrtValue

__all__ = ["IOBinding", "InferenceSession", "OrtValue"]
