"""The picture of the finished grid that a saved notebook shows in place of the widget.

It is an output of its own, since updating the widget's output would rebuild the widget under the pointer.
A live notebook shows that output's other form, an empty widget.
"""

import base64
import os
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import ipywidgets
from IPython.display import DisplayHandle, display

from xai_widget.breaks import take_a_break
from xai_widget.export.result import Result
from xai_widget.widget.agenda import Agenda
from xai_widget.widget.lifetime import current_message

# Drawing takes a moment, so it waits until the hand has left the sliders.
_QUIET_SECONDS = 2.5


def is_unattended() -> bool:
    """Whether a program such as nbclient runs this cell, with nobody watching. Voilà has a viewer."""
    return (
        current_message().get("content", {}).get("allow_stdin") is False
        and "VOILA_KERNEL_ID" not in os.environ
    )


def picture_of(result: Result) -> dict[str, str]:
    figure = result.plot()
    for axes in figure.axes:
        vars(axes)["draw"] = partial(_after_a_break, axes.draw)
    return {"image/png": base64.b64encode(figure._repr_png_()).decode()}


def _after_a_break(draw: Callable[[Any], None], renderer: Any) -> None:
    take_a_break()
    draw(renderer)


class Still:
    def __init__(self) -> None:
        self._handle: DisplayHandle | None = None
        self._blank: ipywidgets.Box | None = None
        self._drawn: Result | None = None
        self._picture: dict[str, str] = {}
        self._settled: tuple[object, float] = (None, 0)

    def show(self, live: bool) -> None:
        self._blank = (self._blank or ipywidgets.Box()) if live else None
        self._drawn = None
        self._handle = display(
            self._bundle(self._picture),
            raw=True,
            display_id=self._handle.display_id if self._handle else True,
        )

    def update_when_quiet(self, agenda: Agenda) -> float | None:
        """Returns the seconds that are left to wait."""
        if self._handle is None:
            return None
        if self._settled[0] is not agenda.request.job.settings:
            self._settled = (agenda.request.job.settings, time.monotonic())
        left = self._settled[1] + _QUIET_SECONDS - time.monotonic()
        if self._drawn and left > 0:
            return left
        self.update_from(agenda)
        return None

    def update_from(self, agenda: Agenda) -> None:
        # Without a result the last picture stays; the widget itself says what failed.
        if self._handle:
            with suppress(BaseException):
                self.update(agenda.result())

    def update(self, result: Result) -> None:
        if (handle := self._handle) and result is not self._drawn:
            self._drawn, self._picture = result, picture_of(result)
            handle.update(self._bundle(self._picture), raw=True)

    def close(self) -> None:
        """The picture takes the place of the widget."""
        handle, blank, self._handle, self._blank = self._handle, self._blank, None, None
        if blank:
            blank.layout.close()
            blank.close()
            if handle and self._picture:
                handle.update(self._bundle(self._picture), raw=True)

    def _bundle(self, picture: dict[str, str]) -> dict[str, Any]:
        return {**(self._blank._repr_mimebundle_() if self._blank else {}), **picture, "text/plain": ""}
