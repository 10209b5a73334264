"""The one thread that runs the model, a small step at a time, for the newest agenda."""

import threading
from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager, suppress

from xai_widget.breaks import at_breaks, take_a_break
from xai_widget.steps import Cancelled, Pending, in_order
from xai_widget.widget.agenda import Agenda, Urgency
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
        dismiss_idle_team()
        with self._changed:
            self.sidelines.begin_request()
            # Together, or the worker could sit out a pause that this request would have ended.
            HUSH.begin(self)
            agenda.overtaken = self.agenda.overtaken if self.agenda else None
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
        stage, step, gradients, is_first = agenda.stage, None, None, False
        try:
            try:
                in_order(agenda.main, agenda.open_tab)
            except Pending as pending:
                step, gradients = pending.run, pending.gradients
                # A map's first step is never dropped, or a drag would show nothing for as long as it lasts.
                is_first = not pending.probes and agenda.need() == (Urgency.NO_MAP, gradients)
            with self._changed:
                if agenda is not self.agenda:
                    return 0
                self.sidelines.pause(step is not None and not agenda.outcome.done)
                self._changed.notify_all()
            if agenda.stage != stage or (agenda.busy and step is None):
                self._on_progress()
            if step:
                self._run(step, agenda, None if is_first else Urgency.PARTIAL_MAP, gradients)
                agenda.steps += 1
                if is_first:
                    self._offer_first_map(agenda)
                self._on_progress()
            if step or agenda.busy:
                return 0 if step else None
            with self._giving_way(agenda, Urgency.HAS_MAPS):
                delay = self._when_idle(agenda)
            if agenda is not self.agenda:
                return 0
            try:
                agenda.guesses()
            except Pending as pending:
                if pending.run:
                    # A request that has its maps may be waiting for these very scores.
                    dropped_at = Urgency.PARTIAL_MAP if pending.probes else Urgency.HAS_MAPS
                    self._run(pending.run, agenda, dropped_at, pending.gradients)
                    return 0
            return delay
        except BaseException as error:
            agenda.abort(error)
            self._on_progress()
            return 0

    def _offer_first_map(self, agenda: Agenda) -> None:
        with self._changed:
            if newest := self.agenda:
                is_wanted = newest is not agenda and newest.urgency() is Urgency.NO_MAP
                newest.overtaken = agenda.request if is_wanted else None

    def _run(
        self, step: Callable[[], None], agenda: Agenda, dropped_at: Urgency | None, gradients: Hashable
    ) -> None:
        if not agenda.outcome.milestone:
            HUSH.end(self)
        with suppress(Cancelled), self._giving_way(agenda, dropped_at, gradients):
            take_a_break()
            step()

    def _giving_way(
        self, agenda: Agenda, dropped_at: Urgency | None, gradients: Hashable = None
    ) -> AbstractContextManager[None]:
        """At each break, work pauses for a frame, and is dropped for a newer request that is this urgent.

        It goes on if it computes the `gradients` that this request needs next.
        """
        seen = agenda

        def give_way() -> None:
            nonlocal seen
            if (newest := self.agenda) is None:
                raise Cancelled
            if newest is not seen:
                seen, (urgency, needed) = newest, newest.need()
                if urgency is not Urgency.HAS_MAPS:
                    HUSH.end(self)
                is_needed = needed is not None and needed == gradients
                if dropped_at is not None and urgency >= dropped_at and not is_needed:
                    raise Cancelled
            HUSH.wait()

        return at_breaks(give_way)
