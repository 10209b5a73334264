"""What requests share."""

import dataclasses
import threading
from collections import OrderedDict
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

# Keys and bookkeeping, so that a million floats count as memory too.
_ENTRY_BYTES = 1024


class _Entry(NamedTuple):
    value: Any
    nbytes: int
    #: When its turn comes to be dropped, it goes to the back of the queue.
    has_a_second_turn: bool


class Cache:
    """Least recently used values, bounded in bytes. Values are never changed once stored."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.nbytes = 0
        self._entries: OrderedDict[Hashable, _Entry] = OrderedDict()
        self._lock = threading.RLock()

    def get(self, key: Hashable) -> Any:
        with self._lock:
            if key not in self._entries:
                return None
            self._entries.move_to_end(key)
            return self._entries[key].value

    def put(self, key: Hashable, value: Any, *, just_in_case: bool = False) -> None:
        """What is kept `just_in_case` stays half as long as what was asked for."""
        size = _ENTRY_BYTES + _bytes_in(value)
        with self._lock:
            self.discard(key)
            if size <= self.capacity:
                while self.nbytes + size > self.capacity:
                    self._pass_or_drop(next(iter(self._entries)))
                self._entries[key] = _Entry(value, size, not just_in_case)
                self.nbytes += size

    def discard(self, key: Hashable) -> None:
        with self._lock:
            if entry := self._entries.pop(key, None):
                self.nbytes -= entry.nbytes

    def _pass_or_drop(self, key: Hashable) -> None:
        if (entry := self._entries[key]).has_a_second_turn:
            self._entries[key] = entry._replace(has_a_second_turn=False)
            self._entries.move_to_end(key)
        else:
            self.discard(key)


def _bytes_in(value: Any) -> int:
    if isinstance(value, (Tensor, np.ndarray)):
        return value.nbytes
    if dataclasses.is_dataclass(value):
        return sum(_bytes_in(item) for name, item in vars(value).items() if name != "key")
    if isinstance(value, dict):
        return sum(map(_bytes_in, value.values()))
    return sum(map(_bytes_in, value)) if isinstance(value, tuple) else 0
