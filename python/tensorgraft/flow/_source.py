"""Reads the source of a `map` on a thread of its own, so that waiting for it holds no result back."""

import contextlib
import contextvars
import gc
import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from types import FunctionType, GeneratorType, ModuleType
from typing import Any

import numpy as np

_IN_MEMORY = (list, tuple, range, str, bytes, dict, set, frozenset, np.ndarray)
# Enough to reach a cursor through a few wrapping generators, without walking the whole heap.
_MOST_LINKS = 4
_MOST_PARTS = 64
_MOST_OBJECTS = 1000
# A source that gives its element within this time is free again when its `map` has been left.
_BRIEF_SECONDS = 0.02


def is_in_memory(source: object) -> bool:
    return type(source) in _IN_MEMORY


def is_bound_to_thread(iterator: Iterator[Any]) -> bool:
    """Whether it uses an SQLite connection or thread-local data, which another thread cannot read."""
    sqlite = sys.modules.get("sqlite3")
    bound = (threading.local, sqlite.Connection, sqlite.Cursor) if sqlite else (threading.local,)
    found: list[tuple[Any, int]] = [(iterator, 0)]
    for each, links in found:
        if issubclass(type(each), bound):
            return True
        if links == _MOST_LINKS or issubclass(type(each), type | ModuleType | FunctionType):
            continue
        held = gc.get_referents(each)
        if type(each) is GeneratorType and (frame := each.gi_frame) is not None:
            held = [*frame.f_locals.values(), *map(frame.f_globals.get, each.gi_code.co_names)]
        step = 0 if issubclass(type(each), Iterator) else 1
        if len(found) < _MOST_OBJECTS:
            found += [(part, links + step) for part in held[:_MOST_PARTS]]
    return False


class Reader:
    """Passes each element to `feed`, and calls `finish` when there are no more or something has raised."""

    def __init__(
        self, iterator: Iterator[Any], feed: Callable[[Any], Any], finish: Callable[[], None]
    ) -> None:
        self.error: BaseException | None = None
        self._iterator = iterator
        self._finish = finish
        self._is_left = False
        # What the iterator has given and has yet to be acted on: an element, or else its exception.
        self._given: list[tuple[Any, BaseException | None]] = []
        arguments = (self._read, _waiting.pop(id(iterator), None), feed)
        self._thread = threading.Thread(
            target=contextvars.copy_context().run, args=arguments, name="map source", daemon=True
        )
        self._thread.start()

    def _read(self, earlier: "Reader | None", feed: Callable[[Any], Any]) -> None:
        try:
            if earlier is not None:
                earlier._thread.join()
                self._given = earlier._given
            while not self._is_left:
                if not self._given:
                    try:
                        self._given.append((next(self._iterator), None))
                    except BaseException as error:
                        self._given.append((None, error))
                elif (raised := self._given[0][1]) is None:
                    feed(self._given.pop()[0])
                else:
                    self.error = None if isinstance(raised, StopIteration) else raised
                    break
        except Exception as error:
            self.error = error
        finally:
            self._finish()
            del self._iterator

    def leave(self) -> None:
        """Stops it. If it is waiting for an element, that goes to the next Reader of the same iterator."""
        self._is_left = True
        self._finish()
        iterator = getattr(self, "_iterator", None)
        if self._thread is not threading.current_thread():
            self._thread.join(_BRIEF_SECONDS)
        if iterator is not None and self._thread.is_alive():
            # An iterator that takes no weak reference cannot be known again.
            with contextlib.suppress(TypeError):
                weakref.finalize(iterator, _waiting.pop, id(iterator), None)
                _waiting[id(iterator)] = self


# Readers that were left in the middle of a wait, by the id of their iterator.
_waiting: dict[int, Reader] = {}
