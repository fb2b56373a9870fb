"""Written by scripts/generate_ops.py: run `make operators` rather than edit it."""

from .a_to_d import *  # noqa: F403
from .e_to_l import *  # noqa: F403
from .m_to_r import *  # noqa: F403
from .s_to_z import *  # noqa: F403
