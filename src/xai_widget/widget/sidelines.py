"""Threads for calls that cannot be cut into steps, such as Captum's, so that they hold up nothing."""

import threading
from collections.abc import Callable, Hashable
from functools import partial

from xai_widget.steps import Cancelled
from xai_widget.widget.background import Background

_AT_ONCE = 3


class SideThreads:
    """A call pauses at its checkpoints while the worker has urgent steps, and ends once it is unwanted."""

    def __init__(self, on_finished: Callable[[], None]) -> None:
        self._on_finished = on_finished
        self._changed = threading.Condition()
        self._threads: dict[Hashable, Background] = {}
        self._active: set[Hashable] = set()
        self._wanted: set[Hashable] = set()
        self._paused = False

    def wants(self, key: Hashable) -> bool:
        with self._changed:
            if key in self._threads:
                self._wanted.add(key)
            return key in self._threads

    def start(self, key: Hashable, call: Callable[[Callable[[], None]], None]) -> None:
        with self._changed:
            self._wanted.add(key)
            self._threads[key] = Background("explainer", partial(self._run, key, call))
            self._threads[key].poke()

    def begin_request(self) -> None:
        """Nothing is wanted until the worker has been through the new request."""
        with self._changed:
            self._paused, self._wanted = True, set()

    def pause(self, paused: bool) -> None:
        with self._changed:
            self._paused = paused
            self._changed.notify_all()

    def close(self, wait_seconds: float) -> None:
        self.begin_request()
        self.pause(False)
        for thread in list(self._threads.values()):
            thread.stop(wait_seconds)

    def _checkpoint(self, key: Hashable) -> None:
        def may_go_on() -> bool:
            has_turn = key in self._active or len(self._active) < _AT_ONCE
            return not self._paused and (has_turn or key not in self._wanted)

        with self._changed:
            while not self._changed.wait_for(may_go_on, 0.2) and threading.main_thread().is_alive():
                pass
            if key not in self._wanted or not threading.main_thread().is_alive():
                raise Cancelled
            self._active.add(key)

    def _run(self, key: Hashable, call: Callable[[Callable[[], None]], None]) -> None:
        try:
            self._checkpoint(key)
            call(partial(self._checkpoint, key))
        except Cancelled:
            pass
        finally:
            with self._changed:
                self._threads.pop(key).stop()
                self._active.discard(key)
                self._changed.notify_all()
            self._on_finished()
