"""A pack of Graph Engine's operators. Here every pack is `all`."""

import sys

from . import all

sys.modules[__name__] = all
