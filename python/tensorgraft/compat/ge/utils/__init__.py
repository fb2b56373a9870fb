"""Shape inference, for scripts and passes."""

from .ge_utils import GeUtils

__all__ = ["GeUtils"]
