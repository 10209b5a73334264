"""The thread that turns progress into frames. It is not the worker, so a redraw never waits for a batch."""

import time
from collections.abc import Callable

from xai_widget.widget.agenda import Agenda
from xai_widget.widget.background import Background
from xai_widget.widget.cores import use_one_core
from xai_widget.widget.frames import Framer, Json

# Each frame stalls the worker, so they thin out as a request goes on and its maps change less.
_FRAME_SECONDS = (0.02, 0.25)


class Painter:
    """Frames are whole, except that a picture which the last frame carried is only named."""

    def __init__(self, agenda: Callable[[], Agenda | None], publish: Callable[[Json], None]) -> None:
        self._agenda, self._publish = agenda, publish
        self._thread = Background("painter", self._paint, use_one_core)
        self._framer = Framer()
        self._last: Json | None = None
        self._painted: Agenda | None = None
        self._stage: object = None
        self._since = self._not_before = 0.0
        self._resend = False
        self.number = 0

    def poke(self) -> None:
        self._thread.poke()

    def resend(self) -> None:
        self._resend = True
        self.poke()

    def close(self, wait_seconds: float) -> None:
        self._thread.stop(wait_seconds)
        self._painted = self._last = None
        self._framer.forget()

    def _paint(self) -> float | None:
        agenda, started = self._agenda(), time.monotonic()
        if agenda is None:
            return None
        stage = agenda.stage
        if agenda is not self._painted:
            self._since = started
        elif agenda.busy and stage == self._stage and started < self._not_before:
            return self._not_before - started
        resend, self._resend = self._resend, False
        frame, last = self._framer.frame(agenda), None if resend else self._last
        self._painted, self._stage, self._last = agenda, stage, frame
        if frame != last:
            self.number += 1
            sent = last["pictures"] if last else {}
            pictures = {
                name: None if name in sent else picture for name, picture in frame["pictures"].items()
            }
            self._publish({**frame, "number": self.number, "pictures": pictures})
        shortest, longest = _FRAME_SECONDS
        # Large images take long to draw, and must leave the worker most of the time.
        affordable = 6 * (time.monotonic() - started) if started > self._since else 0
        self._not_before = started + max(shortest, min(longest, started - self._since), affordable)
        return None
