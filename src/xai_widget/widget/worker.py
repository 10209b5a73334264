"""The one thread that runs the model, a small step at a time, for the newest agenda."""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from xai_widget.breaks import at_breaks
from xai_widget.steps import Cancelled, Pending, in_order
from xai_widget.widget.agenda import Agenda
from xai_widget.widget.background import Background
from xai_widget.widget.cores import dismiss_idle_team
from xai_widget.widget.hush import HUSH
from xai_widget.widget.sidelines import SideThreads


class Worker:
    def __init__(self, on_progress: Callable[[], None], when_idle: Callable[[Agenda], float | None]) -> None:
        """`when_idle` may ask to be called again after some seconds."""
        self._on_progress, self._when_idle = on_progress, when_idle
        self._thread = Background("worker", self._step)
        self._changed = threading.Condition()
        self.sidelines = SideThreads(self._thread.poke)
        self.agenda: Agenda | None = None

    def submit(self, agenda: Agenda) -> None:
        HUSH.begin(self)
        dismiss_idle_team()
        with self._changed:
            self.sidelines.begin_request()
            self.agenda = agenda
        self._on_progress()
        self._thread.poke()

    def wait(self, timeout: float | None) -> Agenda:
        """The newest agenda, once its main request is done."""
        dismiss_idle_team()
        with self._changed:
            if not self._changed.wait_for(lambda: self.agenda is None or self.agenda.outcome.done, timeout):
                raise TimeoutError(
                    f"The explanation was not finished after {timeout:g} s. It goes on; wait again."
                )
            if self.agenda is None:
                raise RuntimeError("This Explorer is closed")
            return self.agenda

    def poke(self) -> None:
        self._thread.poke()

    def close(self, wait_seconds: float) -> None:
        with self._changed:
            self.agenda = None
            self._changed.notify_all()
        self._thread.stop(wait_seconds)
        self.sidelines.close(wait_seconds)

    def _step(self) -> float | None:
        agenda = self.agenda
        if agenda is None:
            return None
        stage, step, only_scores = agenda.stage, None, False
        try:
            try:
                in_order(agenda.main, agenda.open_tab)
            except Pending as pending:
                step, only_scores = pending.run, bool(pending.probes)
            with self._changed:
                if agenda is not self.agenda:
                    return 0
                self.sidelines.pause(step is not None and not agenda.outcome.done)
                self._changed.notify_all()
            if agenda.stage != stage or (agenda.busy and step is None):
                self._on_progress()
            if step:
                self._run(step, agenda, only_scores, is_a_guess=False)
                agenda.steps += 1
                self._on_progress()
            if step or agenda.busy:
                return 0 if step else None
            with at_breaks(partial(self._drop_if_outdated, agenda)):
                delay = self._when_idle(agenda)
            if agenda is not self.agenda:
                return 0
            try:
                agenda.guesses()
            except Pending as pending:
                if pending.run:
                    self._run(pending.run, agenda, bool(pending.probes), is_a_guess=True)
                    return 0
            return delay
        except BaseException as error:
            agenda.abort(error)
            self._on_progress()
            return 0

    def _drop_if_outdated(self, agenda: Agenda) -> None:
        if agenda is not self.agenda:
            raise Cancelled

    def _run(self, step: Callable[[], None], agenda: Agenda, only_scores: bool, is_a_guess: bool) -> None:
        """Scores are dropped for a request that lacks a map, and guesses for one with not even part of it."""
        seen = agenda

        def give_way() -> None:
            nonlocal seen
            if (newest := self.agenda) and newest is not seen:
                seen = newest
                if newest.lacks_a_map():
                    HUSH.end(self)
                    if only_scores or (is_a_guess and newest.lacks_a_first_sample()):
                        raise Cancelled
            HUSH.wait()

        if not agenda.outcome.milestone:
            HUSH.end(self)
        with suppress(Cancelled), at_breaks(give_way):
            give_way()
            step()
