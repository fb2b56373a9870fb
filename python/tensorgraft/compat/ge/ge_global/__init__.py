"""Start-up and shut-down."""

from .geapi import GeApi

__all__ = ["GeApi"]
