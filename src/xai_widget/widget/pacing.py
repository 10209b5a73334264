"""When to draw. Each frame stalls the worker, and so does the browser that shows it."""

import time

from xai_widget.widget.agenda import Agenda, Urgency
from xai_widget.widget.hush import HUSH

# Frames thin out as a request goes on and its maps change less.
_FRAME_SECONDS = (0.02, 0.25)
# How long a request's first frame may wait to bring a first partial map, rather than delay it.
_FIRST_STEP_SECONDS = 0.12


class Pacing:
    def __init__(self) -> None:
        self._drawn: Agenda | None = None
        self._stage: object = None
        self._unanswered_since: float | None = None
        self._first_frame = self._not_before = 0.0

    def delay(self, agenda: Agenda) -> float:
        """Seconds until a frame is due, if above 0."""
        now = time.monotonic()
        if agenda is self._drawn:
            is_news = not agenda.busy or agenda.stage != self._stage
            return 0 if is_news else max(self._not_before, HUSH.until) - now
        if self._drawn is None or agenda.steps or agenda.overtaken or agenda.urgency() is Urgency.HAS_MAPS:
            return 0
        # Not from the newest request, or a drag would put the frame off for as long as it lasts.
        self._unanswered_since = self._unanswered_since or now
        return self._unanswered_since + _FIRST_STEP_SECONDS - now

    def note(self, agenda: Agenda, stage: object, started: float) -> None:
        """A frame of this stage has been drawn."""
        if agenda is not self._drawn:
            self._first_frame = started
        self._drawn, self._stage, self._unanswered_since = agenda, stage, None
        age, (shortest, longest) = started - self._first_frame, _FRAME_SECONDS
        # Large images take long to draw, and must leave the worker most of the time.
        affordable = 6 * (time.monotonic() - started) if age else 0
        self._not_before = started + max(shortest, min(longest, age), affordable)
