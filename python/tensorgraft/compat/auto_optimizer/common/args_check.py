"""Types for argparse, with the messages that scripts expect of msit's."""

import os
import re
from argparse import ArgumentTypeError
from collections.abc import Callable
from typing import TypeVar

_Text = TypeVar("_Text", str, None)


class FileStat:
    def __init__(self, file: str) -> None:
        self.file = file
        self.is_file, self.is_dir = os.path.isfile(file), os.path.isdir(file)

    def is_basically_legal(self, perm: str = "read") -> bool:
        """A file that is not there yet can be written."""
        if perm == "write":
            return not os.path.exists(self.file) or os.access(self.file, os.W_OK)
        return os.access(self.file, os.R_OK)


def _path_check(subject: str, permission: str) -> Callable[[str], str]:
    def path(value: str) -> str:
        if not FileStat(value).is_basically_legal(permission):
            raise ArgumentTypeError(
                f"The current {subject} does not have right {permission} permission, please check."
            )
        return value

    return path


def _number_check(name: str, least: int, most: int | None = None) -> Callable[[str], int]:
    def number(value: str) -> int:
        if not re.fullmatch("-?[0-9]+", str(value)):
            raise ArgumentTypeError(f"The input '{name}' param is not valid.")
        if int(value) < least or (most is not None and int(value) > most):
            bounds = f"Minimum value {least}" if most is None else f"Range {least} ~ {most}"
            raise ArgumentTypeError(f"{value} is not a valid value. {bounds}.")
        return int(value)

    return number


def _text_check(kind: str, characters: str) -> Callable[[_Text], _Text]:
    def text(value: _Text) -> _Text:
        if value and not re.fullmatch(f"[{characters}]*", value, re.ASCII):
            raise ArgumentTypeError(f'{kind} string "{value}" is not a legal string')
        return value

    return text


check_in_path_legality = _path_check("input file", "read")
check_in_model_path_legality = _path_check("input model file", "read")
check_out_model_path_legality = _path_check("output model path", "write")

check_soc = _number_check("device", 0)
check_range = _number_check("processes", 1, 64)
check_min_num_1 = _number_check("loop", 1)
check_min_num_2 = _number_check("threshold", -1)

# Our commands do not use these, as a model's names may hold any character.
check_shapes_string = _text_check("shapes", r"\w,;:/.-")
check_shapes_range_string = _text_check("dym range", r"\w,;:/.~-")
check_dtypes_string = _text_check("dtypes", r"\w;:/.-")
check_io_string = _text_check("io", r"\w,;:/.-")
check_nodes_string = _text_check("nodes", r"\w,:/.-")
check_single_node_string = _text_check("single_node", r"\w:/.-")
check_normal_string = _text_check("single_node", r"""\w"'<>=\[\](){},: /.~-""")
check_ints_string = _text_check("ints", "0-9,")
check_path_string = _text_check("path", r"\w/.-")
