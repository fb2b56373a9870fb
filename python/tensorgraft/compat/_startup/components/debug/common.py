"""msit's logger, which scripts for auto_optimizer import. These folders have no `__init__.py`, so any other
package named `components` comes before them."""

from tensorgraft.compat.auto_optimizer.tools.log import logger

__all__ = ["logger"]
