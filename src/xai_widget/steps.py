"""Computation in small, resumable steps.

Code asks a `Store` for values as if they existed. Where one is missing, `Pending` is raised with the step
that brings it nearer. A driver runs that step and asks again; a viewer only notes what is missing. All
progress lives in the cache, so abandoning a request between steps loses nothing.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from types import TracebackType
from typing import Any, Protocol

from xai_widget.cache import Cache
from xai_widget.model.modes import plain_autograd


class Pending(BaseException):
    """A value is not ready. Not an `Exception`, so that code which handles failures lets it pass."""

    def __init__(
        self,
        run: Callable[[], None] | None,
        progress: tuple[int, int] = (0, 1),
        partial: Callable[[], Any] | None = None,
        probes: Sequence[Probe] = (),
        gradients: Hashable = None,
    ) -> None:
        #: The next step, or None while another thread is doing the work.
        self.run = run
        self.progress = progress
        #: Builds the best value so far.
        self.partial = partial
        #: Set when the step is only forward passes, which can share a batch with other such steps.
        self.probes = probes
        #: Set when the step extends a stream of gradients. Two requests that need the same step agree on it.
        self.gradients = gradients


class Probe(Protocol):
    def fills_a_batch(self, probes: Sequence[Any]) -> bool: ...

    def run(self, probes: Sequence[Any]) -> None: ...


def gather[T](requests: Iterable[Callable[[], T]]) -> list[T]:
    """Every request's value. Until all are ready, raises the step of the first that has one."""
    values, probes, is_waiting = [], list[Probe](), False
    for request in requests:
        try:
            values.append(request())
        except Pending as pending:
            if pending.run is None:
                is_waiting = True
            elif pending.probes:
                probes += pending.probes
                if probes[0].fills_a_batch(probes):
                    break
            elif probes:
                break
            else:
                raise Pending(pending.run, gradients=pending.gradients) from None
    if probes:
        raise Pending(lambda: probes[0].run(probes), probes=probes)
    if is_waiting:
        raise Pending(None)
    return values


def in_order(*requests: Callable[[], object]) -> None:
    """`gather`, for requests that are made for their progress and not their values."""
    gather(requests)


@plain_autograd()
def finish[T](request: Callable[[], T]) -> T:
    """Run steps on this thread until the request has its value."""
    while True:
        try:
            return request()
        except Pending as pending:
            step = pending.run
        assert step is not None, "only the widget runs calls on the sidelines"
        step()


def peek[T](request: Callable[[], T]) -> T | None:
    """The value if it is ready and did not fail."""
    try:
        return request()
    except Pending, Exception:
        return None


class Cancelled(BaseException):
    """Stops a long call whose result nobody wants."""


class Sidelines(Protocol):
    """Runs calls that cannot be cut into steps where they hold up nothing else."""

    def wants(self, key: Hashable) -> bool:
        """Note that the current request needs this call. True if it is already running."""

    def start(self, key: Hashable, call: Callable[[Callable[[], None]], None]) -> None:
        """Start `call(checkpoint)`; `checkpoint()` raises `Cancelled` once the result is unwanted."""


class Store:
    """One request's view of the cache. What it has used stays available even if the cache drops it."""

    def __init__(self, cache: Cache, sidelines: Sidelines | None = None) -> None:
        self.cache = cache
        self.sidelines = sidelines
        self._held: dict[Hashable, Any] = {}
        # Failures belong to the request, not to the cache: the next request tries again.
        self._failures: dict[Hashable, tuple[Exception, TracebackType | None]] = {}

    def get(self, key: Hashable) -> Any:
        """The value or None. Raises what its step raised."""
        if key in self._failures:
            error, origin = self._failures[key]
            # From its origin, or the traceback would grow each time that it is raised.
            raise error.with_traceback(origin)
        value = self._held.get(key)
        if value is None and (value := self.cache.get(key)) is not None:
            self._held[key] = value
        return value

    def put(self, key: Hashable, value: Any) -> None:
        self._held[key] = value
        self.cache.put(key, value)

    def hold(self, key: Hashable, value: Any) -> None:
        """Keep a value for this request alone."""
        self._held[key] = value

    def guarded(self, key: Hashable, step: Callable[[], None]) -> Callable[[], None]:
        """`step`, with a failure recorded as that of `key`."""

        def run() -> None:
            try:
                step()
            except Exception as error:
                self._failures[key] = (error, error.__traceback__)

        return run

    def now[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        """A value that is cheap enough to compute on the spot."""
        if (value := self.get(key)) is None:
            self.put(key, value := compute())
        return value

    def step[T](self, key: Hashable, compute: Callable[[], T], shared: bool = True) -> T:
        """A value that takes one step. Unless `shared`, it stays out of the cache."""
        if (value := self.get(key)) is None:
            keep = self.put if shared else self.hold
            raise Pending(self.guarded(key, lambda: keep(key, compute())))
        return value

    def aside[T](self, key: Hashable, compute: Callable[[Callable[[], None]], T]) -> T:
        """A value from one long call, which is given a function to call wherever it can be cancelled."""
        sidelines = self.sidelines
        if sidelines is None:
            return self.step(key, lambda: compute(lambda: None))
        # Asked first: a call that finishes between the two questions must not be started again.
        running = sidelines.wants(key)
        if (value := self.get(key)) is not None:
            return value

        def call(checkpoint: Callable[[], None]) -> None:
            self.guarded(key, lambda: self.put(key, compute(checkpoint)))()

        raise Pending(None if running else lambda: sidelines.start(key, call))
