from .config import Config
from .register import Register
from .utils import check_file_exist, format_to_module, typeassert

__all__ = ["Config", "Register", "check_file_exist", "format_to_module", "typeassert"]
