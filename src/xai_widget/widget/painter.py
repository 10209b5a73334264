"""The thread that turns progress into frames. It is not the worker, so a redraw never waits for a batch."""

import time
from collections.abc import Callable

from xai_widget.widget.agenda import Agenda
from xai_widget.widget.background import Background
from xai_widget.widget.cores import use_one_core
from xai_widget.widget.frames import Framer, Json
from xai_widget.widget.pacing import Pacing

# Jupyter's server leaves Nagle's algorithm on. Less than a loopback segment may wait 40 ms for an ACK.
_SEGMENT_BYTES = 2**16


class Painter:
    """Frames are whole, except that a picture which the last frame carried is only named."""

    def __init__(self, agenda: Callable[[], Agenda | None], publish: Callable[[Json], None]) -> None:
        self._agenda, self._publish = agenda, publish
        self._thread = Background("painter", self._paint, use_one_core)
        self._framer = Framer()
        self._last: Json | None = None
        #: The agenda that the last frame showed as finished, and its steps then.
        self._finished: tuple[Agenda, int] | None = None
        self._pacing = Pacing()
        self._resend = False
        self.number = 0

    def poke(self) -> None:
        self._thread.poke()

    def resend(self) -> None:
        self._resend = True
        self.poke()

    def close(self, wait_seconds: float) -> None:
        self._thread.stop(wait_seconds)
        self._pacing, self._last, self._finished = Pacing(), None, None
        self._framer.forget()

    def _paint(self) -> float | None:
        agenda = self._agenda()
        if agenda is None or (self._finished == (agenda, agenda.steps) and not self._resend):
            return None
        if (delay := self._pacing.delay(agenda)) > 0:
            return delay
        stage, steps, started = agenda.stage, agenda.steps, time.monotonic()
        resend, self._resend = self._resend, False
        frame, last = self._framer.frame(agenda), None if resend else self._last
        if frame["busy"] and not agenda.busy:
            # It came from the cache meanwhile. One frame is quicker to send and to show than two.
            stage, frame = agenda.stage, self._framer.frame(agenda)
        self._last, self._finished = frame, None if frame["busy"] else (agenda, steps)
        if frame != last:
            self.number += 1
            sent = last["pictures"] if last else {}
            pictures = {
                name: None if name in sent else picture for name, picture in frame["pictures"].items()
            }
            size = sum(len(picture["data"]) for picture in pictures.values() if picture)
            answers_a_change = last is not None and last["settings"] != frame["settings"]
            filler = bytes(max(0, _SEGMENT_BYTES - size) if answers_a_change else 0)
            self._publish({**frame, "number": self.number, "pictures": pictures, "filler": filler})
        self._pacing.note(agenda, stage, started)
        return None
