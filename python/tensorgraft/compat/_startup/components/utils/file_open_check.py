"""msit's check of a path, which scripts for auto_optimizer import."""

from tensorgraft.compat.auto_optimizer.common.args_check import FileStat

__all__ = ["FileStat"]
