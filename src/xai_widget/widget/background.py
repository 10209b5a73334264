"""A thread that exists only while there is work."""

import atexit
import threading
from collections.abc import Callable

# Long enough to outlast the pauses of a drag: torch builds a thread pool for each new thread.
_LINGER_SECONDS = 1.0
_running: set[Background] = set()


class Background:
    """After a `poke`, calls `work` until it returns None. A number is the seconds until the next call."""

    def __init__(
        self, name: str, work: Callable[[], float | None], prepare: Callable[[], None] | None = None
    ) -> None:
        self._name, self._prepare = name, prepare
        self._work: Callable[[], float | None] | None = work
        self._wake = threading.Condition()
        self._poked = False
        self._thread: threading.Thread | None = None

    def poke(self) -> None:
        with self._wake:
            self._poked = True
            self._wake.notify()
            if self._thread is None and self._work is not None:
                self._thread = threading.Thread(
                    target=self._loop, name=f"xai-widget {self._name}", daemon=True
                )
                _running.add(self)
                self._thread.start()

    def stop(self, wait_seconds: float = 0) -> None:
        with self._wake:
            self._work, thread = None, self._thread
            self._wake.notify()
        if thread and thread is not threading.current_thread():
            thread.join(wait_seconds)

    def _loop(self) -> None:
        try:
            if self._prepare:
                self._prepare()
            while self._turn():
                pass
        except BaseException:
            self._retire()
            raise

    def _turn(self) -> bool:
        with self._wake:
            work, self._poked = self._work, False
        delay = work() if work else None
        with self._wake:
            self._wake.wait_for(
                lambda: self._poked or not self._work, _LINGER_SECONDS if delay is None else delay
            )
            if self._work and (self._poked or delay is not None):
                return True
            self._retire()
            return False

    def _retire(self) -> None:
        self._thread = None
        _running.discard(self)


@atexit.register
def _stop_all() -> None:
    """Python aborts if it shuts down while a daemon thread is inside torch."""
    for background in list(_running):
        background.stop(wait_seconds=10)
