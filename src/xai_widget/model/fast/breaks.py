"""Lets the thread that runs a twin pause or stop between two layers, a few milliseconds apart."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_at_a_break: ContextVar[Callable[[], None]] = ContextVar("at_a_break", default=lambda: None)


def take_a_break() -> None:
    _at_a_break.get()()


@contextmanager
def between_layers(call: Callable[[], None]) -> Iterator[None]:
    token = _at_a_break.set(call)
    try:
        yield
    finally:
        _at_a_break.reset(token)
