"""Pickles stages and items for other processes.

cloudpickle sends code by value. Without it, code goes by name, and a worker finds what `__main__` defines by
importing the script, as `multiprocessing` does.
"""

import ast
import functools
import importlib
import io
import marshal
import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

try:
    from cloudpickle import Pickler as _CodePickler
except ModuleNotFoundError:
    _CodePickler = None

# What the script is called in a worker.
_IMPORTED_MAIN = "__mp_main__"
_is_importing_script = False


def _needs_cloudpickle(problem: str) -> pickle.PicklingError:
    return pickle.PicklingError(f"{problem}; install tensorgraft[process], which adds cloudpickle")


@functools.cache
def _script() -> dict[str, Any]:
    """How another process may import `__main__`. Raises if that would run the whole script again."""
    main = sys.modules["__main__"]
    try:
        statements = ast.parse(Path(main.__file__ or "").read_bytes()).body
    except (AttributeError, OSError, SyntaxError, ValueError):
        raise _needs_cloudpickle("`__main__` is not a file that a worker can import") from None
    if not any(isinstance(each, ast.If) and "__name__" in ast.unparse(each.test) for each in statements):
        raise _needs_cloudpickle(
            'the script has no `if __name__ == "__main__":`, so a worker cannot import it'
        )
    if main.__spec__ is None:
        return {"sys_argv": sys.argv, "init_main_from_path": main.__file__}
    if main.__spec__.name.endswith("__main__"):
        raise _needs_cloudpickle("a worker cannot import a package's `__main__.py`")
    return {"sys_argv": sys.argv, "init_main_from_name": main.__spec__.name}


def _find(module: str, name: str, wrappers: int, script: dict[str, Any] | None = None) -> Any:
    global _is_importing_script
    if script is not None and not hasattr(sys.modules["__main__"], "__file__"):
        import multiprocessing.spawn

        _is_importing_script = True
        try:
            multiprocessing.spawn.prepare(script)
        finally:
            _is_importing_script = False
    try:
        found = functools.reduce(getattr, name.split("."), importlib.import_module(module))
    except AttributeError:
        raise _needs_cloudpickle(f"importing {module} does not define '{name}'") from None
    for _ in range(wrappers):
        found = found.__wrapped__  # type: ignore[attr-defined,unused-ignore]
    return found


class _ByName(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if value is _find or not isinstance(value, FunctionType | type):
            return NotImplemented
        module = "__main__" if value.__module__ == _IMPORTED_MAIN else value.__module__
        name = value.__qualname__
        if "<" in name:
            raise _needs_cloudpickle(f"'{name}' is not defined by name at the top of a module")
        # A decorator, such as `stage`, may have taken its name.
        found: Any = functools.reduce(
            lambda x, part: getattr(x, part, None), name.split("."), sys.modules.get(module)
        )
        wrappers = 0
        while found is not value and hasattr(found, "__wrapped__"):
            found, wrappers = found.__wrapped__, wrappers + 1
        if module != "__main__":
            return (_find, (module, name, wrappers)) if wrappers and found is value else NotImplemented
        if found is not value:
            raise _needs_cloudpickle(f"the name '{name}' has been given to something else")
        return _find, (module, name, wrappers, _script() if value.__module__ == "__main__" else None)


class _ByValue(_CodePickler or _ByName):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        # cloudpickle would drop the name of the code's file, which a traceback needs.
        if isinstance(value, CodeType):
            return marshal.loads, (marshal.dumps(value),)
        return super().reducer_override(value)


def check_may_start_workers() -> None:
    if _is_importing_script:
        raise _needs_cloudpickle('the script starts a pipeline outside its `if __name__ == "__main__":`')


def dumps(value: Any, buffer_callback: Callable[[pickle.PickleBuffer], bool] | None = None) -> bytes:
    file = io.BytesIO()
    pickler = _ByName if _CodePickler is None else _ByValue
    pickler(file, protocol=5, buffer_callback=buffer_callback).dump(value)
    return file.getvalue()
