"""Places in long work, such as a twin's layers or a figure's axes, where its thread may pause or stop."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_at_a_break: ContextVar[Callable[[], None]] = ContextVar("at_a_break", default=lambda: None)


def take_a_break() -> None:
    _at_a_break.get()()


@contextmanager
def at_breaks(call: Callable[[], None]) -> Iterator[None]:
    token = _at_a_break.set(call)
    try:
        yield
    finally:
        _at_a_break.reset(token)
