"""Classes that a script serialises with functions of its own."""

import copy
from collections.abc import Callable
from typing import Any, NamedTuple

from tensorgraft.compat.dataflow._codes import DfException

FIRST_USER_TYPE = 1024
PICKLED_TYPE = 65535


class MessageType(NamedTuple):
    number: int
    clz: type
    serialize: Callable[[Any], Any]
    deserialize: Callable[[bytes], Any]


by_number: dict[int, MessageType] = {}
by_class: dict[type, MessageType] = {}


def adopt(types: list[MessageType]) -> None:
    for each in types:
        by_number[each.number] = by_class[each.clz] = each


def copied(value: Any) -> Any:
    own = by_class.get(type(value))
    return copy.deepcopy(value) if own is None else own.deserialize(bytes(own.serialize(value)))


class MsgTypeRegister:
    def register(
        self,
        msg_type: int,
        clz: type,
        serialize_func: Callable[[Any], Any],
        deserialize_func: Callable[[bytes], Any],
        size_func: Callable[[Any], int] | None = None,
    ) -> None:
        """`size_func` is not needed, as nothing is allocated ahead."""
        if type(msg_type) is not int or not FIRST_USER_TYPE <= msg_type < PICKLED_TYPE:
            raise DfException(
                f"a message type must be from {FIRST_USER_TYPE} to {PICKLED_TYPE - 1} but is {msg_type!r}"
            )
        if not isinstance(clz, type) or not callable(serialize_func) or not callable(deserialize_func):
            raise DfException(f"message type {msg_type} needs a class and two functions")
        if msg_type in by_number and by_number[msg_type].clz is not clz:
            raise DfException(f"message type {msg_type} is taken by {by_number[msg_type].clz.__name__}")
        adopt([MessageType(msg_type, clz, serialize_func, deserialize_func)])


msg_type_register = MsgTypeRegister()
