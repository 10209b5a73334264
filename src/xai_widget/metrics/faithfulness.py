"""Faithfulness: insertion minus deletion (Petsiuk, Das and Saenko, 2018), moved from [−1, 1] to [0, 1].

Insertion puts the map's top pixels into a blurred image, and deletion blurs them in the sharp one.
Each is the target's probability averaged over evenly spread fractions of the pixels.
"""

import time
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np
import torch
from torch import Tensor

from xai_widget.methods.baselines import BASELINE_BLUR, blurred_image
from xai_widget.methods.case import Case
from xai_widget.metrics.subject import Metric, Subject
from xai_widget.steps import Pending


@dataclass(frozen=True)
class Removal:
    fractions: tuple[float, ...]
    blur: float


SHOWN = Removal(tuple((step + 0.5) / 8 for step in range(8)), BASELINE_BLUR)
# No image that a search has seen is used for a shown score.
SEARCHED = Removal((0.125, 0.375, 0.625), 0.04)


def top_pixels(values: Tensor, fractions: Sequence[float]) -> Tensor:
    """(fractions, H, W) in [0, 1]. Pixels tied at the threshold fade together, whatever their order."""
    ordered = np.sort(values.numpy(), axis=None)
    masks = []
    for fraction in fractions:
        wanted = fraction * len(ordered)
        threshold = ordered[-1 - min(int(wanted), len(ordered) - 1)]
        start, end = ordered.searchsorted(threshold), ordered.searchsorted(threshold, "right")
        share = (wanted - (len(ordered) - end)) / (end - start)
        masks.append((values > float(threshold)).float().add_(values == float(threshold), alpha=float(share)))
    return torch.stack(masks)


@dataclass(frozen=True)
class _Probe:
    """The forward passes that one map's curves still need: insertion and deletion in turn."""

    subject: Subject
    case: Case
    key: Hashable
    removal: Removal
    done: tuple[float, ...]

    @property
    def remaining(self) -> int:
        return 2 * len(self.removal.fractions) - len(self.done)

    def fills_a_batch(self, probes: Sequence[_Probe]) -> bool:
        return sum(probe.remaining for probe in probes) >= 64

    def images(self, count: int) -> Tensor:
        rows = range(len(self.done), len(self.done) + count)
        image = self.case.image
        masks = top_pixels(self.subject.values(), [self.removal.fractions[row // 2] for row in rows]).to(
            image
        )
        deletions = masks[1 - rows[0] % 2 :: 2]
        deletions.neg_().add_(1)
        return torch.lerp(blurred_image(self.case, self.removal.blur), image, masks[:, None])

    def run(self, probes: Sequence[_Probe]) -> None:
        self.subject.store.guarded(self.key, lambda: self._run(probes))()

    def _run(self, probes: Sequence[_Probe]) -> None:
        network, pace, kind = self.case.network, self.case.pace, ("logits", self.case.image.shape)
        ours = {probe.key: probe for probe in probes if probe.case.key == self.case.key}.values()
        wanted = sum(probe.remaining for probe in ours)
        room = pace.rows(kind, min(wanted, 2 * network.batch_size(self.case.image)))
        started = time.perf_counter()
        taken: list[tuple[_Probe, int]] = []
        for probe in ours:
            if count := min(room, probe.remaining):
                taken.append((probe, count))
                room -= count
        batch = torch.cat([probe.images(count) for probe, count in taken])
        logits = network.logits(batch)
        responses = (network.head.confidence(logits) if network.head.bounded else logits)[
            :, self.case.target
        ].cpu()
        if not responses.isfinite().all():
            raise ValueError("The model's output is NaN or infinite on a partly blurred image.")
        for (probe, _), part in zip(taken, responses.split([count for _, count in taken]), strict=True):
            probe.subject.store.put(probe.key, (*probe.done, *part.tolist()))
        pace.record(kind, len(batch), started)


def curves(subject: Subject) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """Insertion and deletion. An output that is no probability is scaled to their joint range."""
    removal = SEARCHED if subject.role == "search" else SHOWN
    case = subject.case()
    key = (case.key, subject.key, removal)
    probe = _Probe(subject, case, key, removal, subject.store.get(key) or ())
    if probe.remaining:
        raise Pending(lambda: probe.run([probe]), probes=[probe])
    values = probe.done
    if not case.network.head.bounded:
        low, high = min(values), max(values)
        values = tuple((value - low) / (high - low) if high > low else 0.0 for value in values)
    return values[::2], values[1::2]


def by_fraction(subject: Subject) -> list[float]:
    return [(1 + inserted - deleted) / 2 for inserted, deleted in zip(*curves(subject), strict=True)]


def _measure(subject: Subject) -> float:
    return fmean(by_fraction(subject))


FAITHFULNESS = Metric(
    "Faithfulness",
    "The top pixels keep the prediction, and removing them loses it. Chance is 0.5.",
    _measure,
    "model",
)
