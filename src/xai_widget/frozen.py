"""A dict that cannot be changed."""

from typing import Any, NoReturn


class FrozenDict[K, V](dict[K, V]):
    """Unlike `frozendict` it is a dict, and prints as one, so other libraries and generated code take it."""

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError("This mapping is read-only. Build a new one, such as {**old, key: value}.")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (dict(self),)
