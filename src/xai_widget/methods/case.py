"""What a method is, and what it is given to work with."""

import time
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from torch import Tensor

from xai_widget.methods.moments import Moments
from xai_widget.methods.sampler import Points, advance
from xai_widget.model.network import Network
from xai_widget.model.randomness import normal_noise
from xai_widget.options import Option
from xai_widget.saliency import Attribution
from xai_widget.steps import Pending, Store

#: σ of the input noise under which stability is measured, as a fraction of the input's range.
NUDGE = 0.02
_GROWTH, _LONG_STEP_SECONDS = 4, 0.5
# A larger batch is little faster a row, and spreads over more of the heap.
_LONG_STEP_ROWS = 8


class Pace:
    """Keeps steps short, so that a new request is answered at once. Without a limit, batches are full."""

    def __init__(self, step_seconds: float | None = None) -> None:
        self.step_seconds = step_seconds
        self._seconds_per_row: dict[Hashable, float] = {}

    def rows(self, kind: Hashable, most: int, seconds: float | None = None) -> int:
        if self.step_seconds is None:
            return most
        seconds = seconds or self.step_seconds
        # Rounded up more readily: a row takes less in a larger batch, which a small one would never learn.
        fitting = round(seconds / self._seconds_per_row.get(kind, seconds) + 0.25)
        rows = max(1, min(most, fitting))
        # 8, 12, 16, 24, …: each new size generates kernels, which takes time and splits up the heap.
        return rows if rows < 8 else rows - rows % 2 ** (rows.bit_length() - 2)

    def record(self, kind: Hashable, rows: int, started: float) -> None:
        seconds = max(time.perf_counter() - started, 1e-6) / rows
        # One slow step, such as the one that sets the model up, should not shrink the next ones much.
        self._seconds_per_row[kind] = min(seconds, 1.3 * self._seconds_per_row.get(kind, seconds))


@dataclass(frozen=True)
class Case:
    """One image and target under one model."""

    store: Store
    network: Network
    pace: Pace
    #: Identifies the weights, the image and the target.
    key: tuple[Hashable, ...]
    #: (C, H, W) on the model's device.
    image: Tensor
    #: The original image's max − min.
    value_range: float
    target: int

    def nudged(self, seed: int, draw: str) -> Case:
        """The same case with a little noise on the image."""
        key = (*self.key, "nudged", seed, draw)

        def noisy() -> Tensor:
            return self.image + NUDGE * self.value_range * normal_noise(self.image, seed, draw, range(1))[0]

        return replace(self, key=key, image=self.store.now(key, noisy))

    def averaged(
        self,
        stream: Hashable,
        points: Points,
        count: int,
        finish: Callable[[Moments], Tensor],
        reading: Hashable = None,
        resumable: bool = False,
    ) -> Attribution:
        """`finish` of the moments of the stream's first `count` samples. `reading` identifies `finish`."""

        def attribution(moments: Moments) -> Attribution:
            return Attribution((*self.key, stream, moments.count, reading), finish(moments))

        key = (*self.key, stream, count, reading, "attribution")
        if (known := self.store.get(key)) is not None:
            return known
        moments = self.moments(stream, count)
        if moments and moments.count == count:
            return self.store.now(key, lambda: attribution(moments))
        step = self.store.guarded(key, lambda: self._extend(stream, points, count, moments, resumable))
        partial = (lambda: attribution(moments)) if moments else None
        done = moments.count if moments else 0
        raise Pending(step, (done, count), partial, gradients=(*self.key, stream, done))

    def moments(self, stream: Hashable, count: int) -> Moments | None:
        """The furthest that the stream has come without passing `count`."""
        head: Moments | None = self.store.get((*self.key, stream, "toward", count))
        for reached in range(min(count, self._furthest(stream)), head.count if head else 0, -1):
            if (known := self.store.cache.get((*self.key, stream, reached))) is not None:
                self.store.hold((*self.key, stream, "toward", count), known)
                return known
        return head

    def _furthest(self, stream: Hashable) -> int:
        return self.store.cache.get((*self.key, stream, "furthest")) or 0

    def _extend(
        self, stream: Hashable, points: Points, count: int, before: Moments | None, resumable: bool
    ) -> None:
        start = before.count if before else 0
        rows = self._next_rows(start, count)
        spacing = self._checkpoint_spacing(count) if resumable else None
        stop, started = min(count, start + rows), time.perf_counter()
        cache = self.store.cache
        for moments in advance(self.network, points, self.target, before, stop, spacing, resumable):
            cache.put((*self.key, stream, moments.count), moments, just_in_case=moments.count < count)
            self.store.hold((*self.key, stream, "toward", count), moments)
        cache.put((*self.key, stream, "furthest"), max(stop, self._furthest(stream)))
        self.pace.record(("gradients", self.image.shape), stop - start, started)
        if not (spacing and start % spacing == 0) and not cache.get((*self.key, stream, start, "asked")):
            cache.discard((*self.key, stream, start))
        if stop == count:
            cache.put((*self.key, stream, count, "asked"), True)

    def _next_rows(self, start: int, count: int) -> int:
        kind, most = ("gradients", self.image.shape), self.network.next_batch(self.image, count - start)
        rows = self.pace.rows(kind, most)
        if not self.pace.step_seconds:
            return rows
        if start == 0:
            # The first picture should come sooner than the others.
            return max(1, rows // 4) if rows < count else rows
        if not self.network.takes_breaks(self.image):
            return rows
        # Nobody waits for a step that can be broken off, so it grows as the picture settles.
        return max(
            rows, self.pace.rows(kind, min(most, _GROWTH * start, _LONG_STEP_ROWS), _LONG_STEP_SECONDS)
        )

    def _checkpoint_spacing(self, count: int) -> int:
        """Every sample for small images, else the slider's step, thinned to fit a quarter of the cache."""
        checkpoint, capacity = 2 * self.image.nbytes, self.store.cache.capacity
        if self.pace.step_seconds and max(count, 200) * checkpoint <= capacity / 16:
            return 1
        spacing = 5
        while spacing < count and count // spacing * checkpoint > capacity / 4:
            spacing *= 2
        return spacing


@dataclass(frozen=True)
class Method:
    label: str
    #: May raise `Pending`.
    explain: Callable[[Case, Mapping[str, Any]], Attribution]
    #: The settings that are its own. Each becomes a keyword, a trait and a control.
    options: tuple[Option, ...] = field(default=())
