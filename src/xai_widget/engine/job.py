"""One request: the members' maps and scores for one set of settings. Every call may raise `Pending`."""

import zlib
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from xai_widget.engine.members import Given
from xai_widget.engine.session import Session
from xai_widget.engine.settings import Settings
from xai_widget.inputs.images import Sample
from xai_widget.methods.case import Case
from xai_widget.methods.custom import as_attribution
from xai_widget.metrics.subject import NotMeasurable, Role, Subject
from xai_widget.model.network import Network, raised_by_model
from xai_widget.saliency import Attribution, Saliency, saliency_of
from xai_widget.steps import Sidelines, Store, gather


def contained[T](request: Callable[[], T]) -> T | Exception:
    """The value or its failure. Only a failure of the model itself spoils the whole request."""
    try:
        return request()
    except Exception as error:
        if raised_by_model(error):
            raise
        return error


@dataclass(frozen=True)
class _Loaded:
    sample: Sample
    #: With a checksum, so that a file which changes on disk cannot meet its old maps in the cache.
    key: Hashable
    value_range: float


class Job:
    def __init__(
        self,
        session: Session,
        settings: Settings,
        sidelines: Sidelines | None = None,
        network: Network | None = None,
    ) -> None:
        """`network` replaces the session's, to explain other weights."""
        self.session = session
        self.settings = settings
        self.store = Store(session.cache, sidelines)
        self.network = network or session.network
        self._case: Case | None = None

    def related(self, **changes: object) -> Job:
        return Job(self.session, self.settings.but(changes), self.store.sidelines, self.network)

    def sample(self) -> Sample:
        return self._loaded().sample

    def image_key(self) -> Hashable:
        return self._loaded().key

    def value_range(self) -> float:
        return self._loaded().value_range

    def logits(self) -> Tensor:
        """(classes,)"""
        network, loaded = self.network, self._loaded()
        assert network is not None
        logits = self.store.step(
            (loaded.key, network.identity, "logits"), lambda: network.predict(loaded.sample.tensor)
        )
        self.session.class_count = len(logits)
        return logits

    def confidence(self) -> Tensor | None:
        """(classes,): probabilities, or a regression's values. None without a model."""
        if self.network is None:
            return None
        logits = self.logits()
        return self.network.head.confidence(logits[None])[0].cpu()

    def target(self) -> int | None:
        wanted = self.settings.target
        logits = None if self.network is None else self.logits()
        if wanted is not None:
            return self.session.class_index(wanted)
        return None if logits is None else int(logits.argmax())

    def case(self) -> Case:
        if self._case is not None:
            return self._case
        network, loaded, target = self.network, self._loaded(), self.target()
        assert network is not None and target is not None
        key = (loaded.key, network.identity, target)
        self._case = Case(
            self.store, network, self.session.pace, key, loaded.sample.tensor, loaded.value_range, target
        )
        return self._case

    def member(self, name: str, nudge: str | None = None) -> Saliency:
        """A member's map; with `nudge`, for the image under that draw of small noise."""
        if (known := self.store.get(("member", name, nudge))) is not None:
            return known
        attribution, size = self._attribution(name, nudge), self.sample().tensor.shape[1:]
        saliency = self.store.now((attribution.key, "saliency"), lambda: saliency_of(attribution, size))
        self.store.hold(("member", name, nudge), saliency)
        return saliency

    def members(self) -> dict[str, Saliency]:
        """The members that have a map, once all have finished."""
        names = self.settings.methods
        outcomes = gather(partial(contained, partial(self.member, name)) for name in names)
        return {
            name: found for name, found in zip(names, outcomes, strict=True) if isinstance(found, Saliency)
        }

    def member_subject(self, name: str) -> Subject:
        saliency = self.member(name)
        return self.subject(
            saliency.key, lambda: saliency.values, lambda draw: self.member(name, draw).values, name
        )

    def subject(
        self,
        key: Hashable,
        values: Callable[[], Tensor],
        nudged: Callable[[str], Tensor],
        member: str | None = None,
        role: Role = "plain",
    ) -> Subject:
        def others() -> list[Saliency]:
            return [saliency for name, saliency in self.members().items() if name != member]

        return Subject(
            self.store, key, values, self.case, self.sample().mask, others, nudged, self.settings.seed, role
        )

    def score(self, subject: Callable[[], Subject], metric: str) -> float | Exception:
        return contained(lambda: self.session.metrics[metric].measure(subject()))

    def scores(self, subjects: Sequence[Callable[[], Subject]], metrics: list[str]) -> list[dict[str, float]]:
        """Each subject's measurable scores. One metric at a time, so that their passes share batches."""
        found = iter(
            gather(partial(self.score, subject, metric) for metric in metrics for subject in subjects)
        )
        table: list[dict[str, float]] = [{} for _ in subjects]
        for metric in metrics:
            for row in table:
                if not isinstance(value := next(found), Exception):
                    row[metric] = value
        return table

    @property
    def weighted_metrics(self) -> list[str]:
        return [metric for metric, weight in self.settings.metric_weights.items() if weight > 0]

    def _loaded(self) -> _Loaded:
        index = self.settings.image_index

        def load() -> _Loaded:
            sample = self.session.images.load(index)
            tensor = (
                self.network.place(sample.tensor)
                if self.network
                else sample.tensor.to(torch.float32, copy=True)
            )
            checksum = zlib.crc32(tensor.cpu().contiguous().numpy().data)
            if sample.mask is not None:
                checksum = zlib.crc32(sample.mask.tobytes(), checksum)
            placed = Sample(sample.name, tensor, sample.backdrop, sample.mask)
            return _Loaded(placed, (index, checksum), float(tensor.max() - tensor.min()))

        return self.store.step(("image", index), load)

    def _attribution(self, name: str, nudge: str | None) -> Attribution:
        member = self.session.members[name]
        if not isinstance(member, Given):
            case = self.case()
            return member.explain(case.nudged(self.settings.seed, nudge) if nudge else case, self.settings)
        if nudge:
            raise NotMeasurable(
                f"{name} was computed elsewhere, so it cannot be computed again on a noisy image."
            )
        key = (self._loaded().key, "given", name)
        values = member.per_image[self.settings.image_index]
        return self.store.now(key, lambda: Attribution(key, as_attribution(values, name)))
