"""Reads a UDF project whose functions are written in Python. Its C++ only calls them, and is not built."""

import runpy
import sys
from pathlib import Path
from typing import Any, NamedTuple

from tensorgraft import UnsupportedError
from tensorgraft._settings import as_flag
from tensorgraft.compat.dataflow._codes import DfException
from tensorgraft.compat.dataflow._settings import check_keys
from tensorgraft.compat.dataflow.flow_func.func_wrapper import Ports
from tensorgraft.flow._json import read_json

_KEYS = ("workspace", "target_bin", "input_num", "output_num", "func_list")
_IGNORED_KEYS = ("cmakelist_path", "compiler", "running_resources_info", "heavy_load", "buf_cfg")


class Project(NamedTuple):
    target: type
    ports: dict[str, Ports]
    folder: str


def _field(path: str, entry: dict[str, Any], key: str, kind: type) -> Any:
    if type(entry.get(key)) is not kind:
        raise DfException(f"{path}: '{key}' must be of type {kind.__name__} but is {entry.get(key)!r}")
    return entry[key]


def _indexes(path: str, entry: dict[str, Any], key: str, count: int) -> list[int]:
    indexes: list[int] = _field(path, entry, key, list) if key in entry else list(range(count))
    if not all(type(index) is int and 0 <= index < count for index in indexes):
        raise DfException(f"{path}: '{key}' must list integers from 0 to {count - 1} but is {indexes}")
    return indexes


def _read_ports(path: str, document: dict[str, Any]) -> dict[str, Ports]:
    inputs, outputs = (_field(path, document, key, int) for key in ("input_num", "output_num"))
    ports: dict[str, Ports] = {}
    for entry in _field(path, document, "func_list", list):
        if not isinstance(entry, dict):
            raise DfException(f"{path}: 'func_list' must list objects, not {entry!r}")
        check_keys(
            f"{path}, 'func_list'", entry, ("func_name", "inputs_index", "outputs_index", "stream_input")
        )
        name = _field(path, entry, "func_name", str)
        if name in ports:
            raise DfException(f"{path}: function '{name}' is listed twice")
        if as_flag(f"{path}: 'stream_input'", entry.get("stream_input")):
            raise UnsupportedError(f"{path}: 'stream_input' is not supported in a project; use pyflow")
        ports[name] = (
            _indexes(path, entry, "inputs_index", inputs),
            _indexes(path, entry, "outputs_index", outputs),
        )
    if not ports:
        raise DfException(f"{path}: 'func_list' is empty")
    return ports


def _classes_in(source: Path) -> list[type]:
    # The file may import its neighbours.
    if str(source.parent) not in sys.path:
        sys.path.append(str(source.parent))
    # It is not imported, as two projects may use one name.
    names = runpy.run_path(str(source), run_name=source.stem)
    return list(
        {each for each in names.values() if isinstance(each, type) and each.__module__ == source.stem}
    )


def read_project(path: str) -> Project:
    document = read_json(path)
    check_keys(path, document, _KEYS + _IGNORED_KEYS)
    stem = Path(_field(path, document, "target_bin", str)).stem.removeprefix("lib")
    source = Path(_field(path, document, "workspace", str), "src_python", f"{stem}.py").absolute()
    if not source.is_file():
        raise UnsupportedError(
            f"{path}: there is no {source}, and building an Ascend C++ UDF project is not supported, as it "
            "needs CANN's compiler and runtime; write the function as a Python class and pass it as py_func"
        )
    ports = _read_ports(path, document)
    found = [each for each in _classes_in(source) if all(hasattr(each, name) for name in ports)]
    if len(found) != 1:
        raise DfException(f"{source} must have one class with the methods {list(ports)} but has {len(found)}")
    return Project(found[0], ports, str(source.parent))
