"""Classes that a script serialises with functions of its own."""

import copy
import enum
import pickle
from collections.abc import Callable
from typing import Any, NamedTuple

import cloudpickle

from tensorgraft.compat.dataflow._codes import DfException


class MsgType(enum.IntEnum):
    MSG_TYPE_TENSOR_DATA = 0
    MSG_TYPE_RAW_MSG = 1
    MSG_TYPE_TORCH_TENSOR_MSG = 1023
    MSG_TYPE_USER_DEFINE_START = 1024
    MSG_TYPE_PICKLED_MSG = 65535


FIRST_USER_TYPE = int(MsgType.MSG_TYPE_USER_DEFINE_START)
PICKLED_TYPE = int(MsgType.MSG_TYPE_PICKLED_MSG)


class MessageType(NamedTuple):
    number: int
    clz: type
    serialize: Callable[[Any], Any]
    deserialize: Callable[[bytes], Any]
    size: Callable[[Any], int] | None = None


_PICKLED = MessageType(PICKLED_TYPE, object, cloudpickle.dumps, pickle.loads)
by_number: dict[int, MessageType] = {}
by_class: dict[type, MessageType] = {}


def adopt(types: list[MessageType]) -> None:
    for each in types:
        by_number[each.number] = by_class[each.clz] = each


def copied(value: Any) -> Any:
    own = by_class.get(type(value))
    return copy.deepcopy(value) if own is None else own.deserialize(bytes(own.serialize(value)))


def _find(msg_type: int) -> MessageType | None:
    return _PICKLED if msg_type == PICKLED_TYPE else by_number.get(msg_type)


class MsgTypeRegister:
    def register(
        self,
        msg_type: int,
        clz: type,
        serialize_func: Callable[[Any], Any],
        deserialize_func: Callable[[bytes], Any],
        size_func: Callable[[Any], int] | None = None,
    ) -> None:
        """`size_func` is never called, as nothing is allocated ahead."""
        if not isinstance(msg_type, int) or not FIRST_USER_TYPE <= msg_type < PICKLED_TYPE:
            raise DfException(
                f"a message type must be from {FIRST_USER_TYPE} to {PICKLED_TYPE - 1} but is {msg_type!r}"
            )
        if not isinstance(clz, type) or not callable(serialize_func) or not callable(deserialize_func):
            raise DfException(f"message type {msg_type} needs a class and two functions")
        if msg_type in by_number and by_number[msg_type].clz is not clz:
            raise DfException(f"message type {msg_type} is taken by {by_number[msg_type].clz.__name__}")
        adopt([MessageType(int(msg_type), clz, serialize_func, deserialize_func, size_func)])

    def registered(self, msg_type: int) -> bool:
        return _find(msg_type) is not None

    def get_msg_type(self, clz: type) -> int | None:
        return by_class[clz].number if clz in by_class else None

    def get_serialize_func(self, msg_type: int) -> Callable[[Any], Any] | None:
        return found.serialize if (found := _find(msg_type)) else None

    def get_deserialize_func(self, msg_type: int) -> Callable[[bytes], Any] | None:
        return found.deserialize if (found := _find(msg_type)) else None

    def get_size_func(self, msg_type: int) -> Callable[[Any], int] | None:
        return found.size if (found := _find(msg_type)) else None


msg_type_register = MsgTypeRegister()
