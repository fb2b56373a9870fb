"""Attention in the form that Ascend's compiler fuses."""
