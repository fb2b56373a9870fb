"""Reads a deploy file. Each device that it gives a node is one replica on this machine."""

import math
import re
from collections.abc import Collection
from typing import Any

from tensorgraft._settings import as_flag
from tensorgraft.compat.dataflow._codes import DfException
from tensorgraft.compat.dataflow._settings import check_keys
from tensorgraft.flow._json import hint, read_json

_FLAGS = ("dynamic_schedule_enable", "keep_logic_device_order")
_DEVICES = ("logic_device_list", "redundant_logic_device_list")
# The keys of the entries of each list.
_LISTS = {
    "batch_deploy_info": ("flow_node_list", *_DEVICES, "invoke_list"),
    "deploy_info": ("flow_node_name", "logic_device_id"),
    "mem_size_cfg": ("std_mem_size", "shared_mem_size", "logic_device_id"),
    "invoke_list": ("invoke_name", "deploy_info_file", *_DEVICES),
}


def _check_all_keys(where: str, entry: dict[str, Any], known: Collection[str]) -> None:
    check_keys(where, entry, known)
    for key, value in entry.items():
        for each in value if key in _LISTS and isinstance(value, list) else ():
            if isinstance(each, dict):
                _check_all_keys(f"{where}, '{key}'", each, _LISTS[key])


def _count_devices(path: str, devices: Any) -> int:
    def count_range(text: str) -> int:
        found = re.fullmatch(r"(-1|\d+)(?:~(\d+))?", text.strip())
        if found is None or int(found[2] or found[1]) < int(found[1]):
            raise DfException(f"{path}: {devices!r} is not a list of devices such as '0:0:0~1:0,0:0:4:0'")
        return int(found[2] or found[1]) - int(found[1]) + 1

    return sum(math.prod(map(count_range, device.split(":"))) for device in str(devices).split(","))


def read_deployment(path: str, nodes: Collection[str]) -> tuple[dict[str, int], bool]:
    """The replicas of each node, and whether they take transactions in turn."""
    document = read_json(path)
    _check_all_keys(path, document, ("batch_deploy_info", "deploy_info", "mem_size_cfg", *_FLAGS))
    is_dynamic, _ = (as_flag(f"{path}: '{key}'", document.get(key)) for key in _FLAGS)
    try:
        entries = [
            (name, entry["logic_device_list"])
            for entry in document.get("batch_deploy_info", [])
            for name in entry["flow_node_list"]
        ]
        entries += [
            (each["flow_node_name"], each["logic_device_id"]) for each in document.get("deploy_info", [])
        ]
    except KeyError as error:
        raise DfException(f"{path}: an entry lacks {error}") from None
    except TypeError:
        raise DfException(f"{path}: 'batch_deploy_info' and 'deploy_info' must be lists of objects") from None
    replicas = {}
    for name, devices in entries:
        if not isinstance(name, str) or name not in nodes:
            raise DfException(f"{path}: there is no node {name!r}; {hint(name, nodes)}")
        if name in replicas:
            raise DfException(f"{path}: node '{name}' is listed twice")
        replicas[name] = _count_devices(path, devices)
    if missing := [name for name in nodes if name not in replicas]:
        raise DfException(f"{path} does not list {', '.join(missing)}")
    return replicas, not is_dynamic
