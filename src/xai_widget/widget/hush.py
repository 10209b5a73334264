"""A moment in which no widget computes, so that a server and a browser on the same cores can draw a frame."""

import time

from xai_widget.widget.cores import dismiss_idle_team

_SECONDS = 0.05


class _Hush:
    def __init__(self) -> None:
        self.until, self._owner = 0.0, 0

    def begin(self, owner: object) -> None:
        """Work keeps at least half of the time, however fast the hand is."""
        if (now := time.monotonic()) > self.until + _SECONDS:
            self.until, self._owner = now + _SECONDS, id(owner)

    def end(self, owner: object) -> None:
        if id(owner) == self._owner:
            self.until = 0.0

    def wait(self) -> None:
        if time.monotonic() < self.until:
            # It would spin for several milliseconds.
            dismiss_idle_team()
        while time.monotonic() < self.until:
            time.sleep(0.002)


HUSH = _Hush()
