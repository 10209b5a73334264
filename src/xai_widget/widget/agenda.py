"""Everything that the widget wants for one state of its controls, in the order of the work."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum
from functools import partial
from typing import Any

from xai_widget.engine.job import Job, contained
from xai_widget.engine.prefetch import likely_next
from xai_widget.engine.request import Request
from xai_widget.export.result import Result, result_of
from xai_widget.steps import Pending, gather, in_order
from xai_widget.widget.panels import Panel, panel_for

_THUMBNAILS = 8


class Urgency(IntEnum):
    """What a request has to show of the method that it would work on next."""

    HAS_MAPS = 0
    PARTIAL_MAP = 1
    NO_MAP = 2


@dataclass
class _Outcome:
    """The main request's progress, which outlives a change of tab."""

    request: Request
    #: 1 once the members have their maps, and 2 once the ensemble has.
    milestone: int = 0
    done: bool = False
    failure: BaseException | None = None
    result: Result | None = None


class Agenda:
    """Its three parts raise `Pending` until they are done, and record their own failures."""

    def __init__(
        self,
        job: Job,
        view: Mapping[str, Any],
        references: Mapping[str, Any],
        prefetch: bool,
        previous: Agenda | None,
    ) -> None:
        before = previous.request.job if previous else None
        unchanged = before and before.session is job.session and before.settings == job.settings
        self.outcome: _Outcome = previous.outcome if previous and unchanged else _Outcome(Request(job))
        self.request: Request = self.outcome.request
        self.view, self.references = view, references
        # A search for settings is long, so it survives a look at another tab.
        self._search: Panel | None = previous._search if previous and view["tuning"] != "off" else None
        self.panel: Panel | None = panel_for(
            view, job, self._search if view["tab"] == "tune" else previous.panel if previous else None
        )
        if view["tab"] == "tune":
            self._search = self.panel
        first, count = job.settings.image_index // _THUMBNAILS * _THUMBNAILS, len(job.session.images)
        self.thumbnails = [
            job.related(image_index=index) for index in range(count)[first : first + _THUMBNAILS] if count > 1
        ]
        #: How many the worker has run for it, guesses aside.
        self.steps = 0
        #: An earlier request whose first map came after this one. It stands in, so a fast drag still moves.
        self.overtaken: Request | None = None
        self._has_thumbnails = False
        self._guesses: Iterator[Callable[[], object]] = (
            likely_next(job, before.settings if before else None) if prefetch else iter(())
        )
        self._guess: Callable[[], object] | None = None

    @property
    def busy(self) -> bool:
        return not self.outcome.done or self._panel_is_due

    @property
    def stage(self) -> tuple[int, bool]:
        """A change of stage is shown at once, and progress within one at intervals."""
        return self.outcome.milestone, self.busy

    def urgency(self) -> Urgency:
        return self.need()[0]

    def need(self) -> tuple[Urgency, Hashable]:
        """Its urgency, and the gradients that its members' maps take next."""
        try:
            with suppress(Exception):
                self.request.member_maps()
        except Pending as pending:
            return Urgency.PARTIAL_MAP if pending.partial else Urgency.NO_MAP, pending.gradients
        return Urgency.HAS_MAPS, None

    def result(self) -> Result:
        """Once the outcome is done."""
        if self.outcome.failure:
            raise self.outcome.failure
        self.outcome.result = self.outcome.result or result_of(self.request, self.references)
        return self.outcome.result

    def main(self) -> None:
        outcome = self.outcome
        if outcome.done:
            self._load_thumbnails()
            return

        def reach(milestone: int, work: Callable[[], None]) -> None:
            if outcome.milestone < milestone:
                work()
                outcome.milestone = milestone

        request = self.request
        try:
            in_order(
                partial(reach, 1, request.member_maps),
                self._load_thumbnails,
                partial(reach, 2, request.maps),
                request.complete,
            )
        except Exception as error:
            # The other thumbnails are the way out of an unreadable image.
            self._load_thumbnails()
            outcome.failure = error
        outcome.done = True

    def open_tab(self) -> None:
        if self.panel and self.panel.work and self._panel_is_due:
            try:
                self.panel.work.complete()
            except Exception as error:
                self.panel.failure = error
            self.panel.done = True

    def guesses(self) -> None:
        # A guess that fails is not reported: if it is ever asked for, it fails then.
        with suppress(Exception):
            while not self.outcome.failure and (guess := self._guess or next(self._guesses, None)):
                self._guess = guess
                guess()
                self._guess = None
        self._guesses, self._guess = iter(()), None

    def abort(self, error: BaseException) -> None:
        """After a step has raised what no tile can hold, such as SystemExit."""
        if not self.outcome.done:
            self.outcome.failure, self.outcome.done = error, True
        elif self.panel and self._panel_is_due:
            self.panel.failure, self.panel.done = error, True
        self._guesses, self._guess, self._has_thumbnails = iter(()), None, True

    def _load_thumbnails(self) -> None:
        if not self._has_thumbnails:
            gather(partial(contained, job.sample) for job in self.thumbnails)
            self._has_thumbnails = True

    @property
    def _panel_is_due(self) -> bool:
        stopped = self.view["tab"] == "tune" and self.view["tuning"] == "stopped"
        return self.panel is not None and not self.panel.done and not stopped
