"""A model, its images and its explainers, with the cache that all requests about them share."""

import difflib
from collections.abc import Mapping
from typing import Any

from torch import nn

from xai_widget.cache import Cache
from xai_widget.engine.members import Given, read_members
from xai_widget.engine.settings import DEFAULTS, METRIC_WEIGHT, OPTIONS, Settings
from xai_widget.frozen import FrozenDict
from xai_widget.inputs.images import Images
from xai_widget.inputs.labels import Labels
from xai_widget.limits import DEFAULT_CACHE_BYTES, MAX_CACHE_BYTES, MAX_SUPERVISED_IMAGES
from xai_widget.methods.case import Pace
from xai_widget.methods.smoothgrad import check_enough_samples
from xai_widget.metrics.custom import custom_metric
from xai_widget.metrics.registry import METRICS
from xai_widget.model.network import Network, raised_by_model
from xai_widget.model.snapshot import named_modules_in
from xai_widget.options import Number, is_index, plain

_CACHE_BYTES = Number("cache_bytes", "Cache", DEFAULT_CACHE_BYTES, 0, MAX_CACHE_BYTES, whole=True)
_MIN_SUPERVISED_MASKS = 3
#: Keywords that describe the model and the data, as opposed to settings.
SOURCES = ("masks", "labels", "transform", "mask_values", "output", "task", "metrics", "cache_bytes")


class Session:
    def __init__(
        self, model: Any, images: Any, keywords: Mapping[str, Any], *, share_weights: bool = False
    ) -> None:
        """`keywords` holds `SOURCES` and the first settings. Only a blocking caller may share weights."""
        _refuse_unknown(keywords)
        get = keywords.get
        self.cache = Cache(_CACHE_BYTES.check(get("cache_bytes", DEFAULT_CACHE_BYTES)))
        self.pace = Pace()
        self.network = (
            None if model is None else Network(model, get("output"), get("task"), share_weights=share_weights)
        )
        if not isinstance(images, Images):
            images = Images(images, model, get("transform"), get("masks"), get("mask_values"))
        self.images: Images = images
        self.labels = Labels(get("labels"), model)
        self.class_count: int | None = None
        self._layer_names = {id(module): name for name, module in named_modules_in(model).items()}
        if model is None and get("methods") is None:
            raise ValueError(
                "With no model, pass the attributions to combine as methods={name: attributions}"
            )
        methods = DEFAULTS["methods"] if get("methods") is None else keywords["methods"]
        self.members, chosen = read_members(methods, model, len(self.images))

        available = {None: True, "model": model is not None, "masks": self.images.has_masks}
        own_metrics = {
            name: custom_metric(name, function, model) for name, function in (get("metrics") or {}).items()
        }
        self.metrics = {
            name: metric for name, metric in METRICS.items() if available[metric.needs]
        } | own_metrics
        # Localization is scored but given no say: a default map should not be fitted to the answer.
        wanted = {**DEFAULTS["metric_weights"], "localization": 0.0}
        weights = {name: weight for name, weight in wanted.items() if name in self.metrics}

        given = {name: value for name, value in keywords.items() if name in DEFAULTS}
        if given.get("metric_weights") is None:
            given["metric_weights"] = weights | dict.fromkeys(own_metrics, 0.5)
        if self.network and given.get("target") is not None:
            # No worker has the network yet, and it keeps this prediction for the first request.
            self._count_classes(self.network)
        self.settings = self.changed(Settings(DEFAULTS), {**given, "methods": chosen})
        if self.images.masked:
            # Wrong mask_values should stop the cell, not turn up later in a tile.
            self.images.load(self.images.masked[0])

    def changed(self, settings: Settings, changes: Mapping[str, Any]) -> Settings:
        """`settings` with `changes`, checked. A refusal names the allowed values."""
        result = settings.but({name: self.checked(name, value) for name, value in changes.items()})
        if "smoothgrad" in result.methods:
            check_enough_samples(result.variant, result.n_samples)
        if result.ensemble == "supervised" and (reason := self.supervision_lacks()):
            raise ValueError(f'ensemble "supervised" {reason}')
        return result

    def checked(self, name: str, value: Any) -> Any:
        if name == "methods":
            return self._methods(value)
        if name == "metric_weights":
            return self._metric_weights(value)
        if name == "target":
            return self._target(plain(value))
        if name == "image_index":
            return Number(name, "Image", 0, 0, len(self.images) - 1, whole=True).check(value)
        if name == "layer":
            return self._layer(value)
        return OPTIONS[name].check(value)

    def supervision_lacks(self) -> str | None:
        count = len(self.images.masked)
        if count < _MIN_SUPERVISED_MASKS:
            return f"needs masks for at least {_MIN_SUPERVISED_MASKS} images, and has {count}"
        if count > MAX_SUPERVISED_IMAGES:
            return f"needs at most {MAX_SUPERVISED_IMAGES:,} images with masks, and has {count:,}"
        return None

    def class_index(self, target: int | str) -> int:
        index = self.labels.index(target) if isinstance(target, str) else target
        if self.class_count is not None and not 0 <= index < self.class_count:
            raise ValueError(
                f"target must be a class from 0 to {self.class_count - 1}, a label or None, not {target!r}"
            )
        return index

    def class_name(self, index: int) -> str:
        return self.labels.name(index, self.network is not None and self.network.head.single)

    def is_given(self, member: str) -> bool:
        return isinstance(self.members[member], Given)

    def _methods(self, names: Any) -> tuple[str, ...]:
        names = [names] if isinstance(names, str) else names
        if (
            not isinstance(names, (list, tuple))
            or not names
            or not all(isinstance(n, str) and n in self.members for n in names)
        ):
            raise ValueError(
                f"methods must be one or more of {', '.join(map(repr, self.members))}, not {names!r}"
            )
        return tuple(dict.fromkeys(names))

    def _metric_weights(self, weights: Any) -> FrozenDict[str, float]:
        if not isinstance(weights, Mapping):
            raise ValueError(f"metric_weights must be a dict from metric name to weight, not {weights!r}")
        for name in weights.keys() - self.metrics.keys():
            lacks = (
                f" It needs {'masks=' if METRICS[name].needs == 'masks' else 'a model'}."
                if name in METRICS
                else ""
            )
            raise ValueError(
                f"metric_weights takes {', '.join(map(repr, self.metrics))}, not {name!r}.{lacks}"
            )
        return FrozenDict(
            {name: METRIC_WEIGHT.check(weights[name]) for name in self.metrics if name in weights}
        )

    def _target(self, target: Any) -> int | str | None:
        if target is None:
            return None
        if not (isinstance(target, str) or is_index(target)):
            raise ValueError(f"target must be a class index, a label or None, not {target!r}")
        if self.class_count is None and self.network is not None:
            # On a fork, since a worker may be using the network.
            self._count_classes(self.network.fork())
        self.class_index(target)
        return target

    def _count_classes(self, network: Network) -> None:
        try:
            self.class_count = len(network.predict(network.place(self.images.tensor(0))))
        except Exception as error:
            # The request itself will meet this failure, or not, if it concerns another image.
            if not (raised_by_model(error) or isinstance(error, (ValueError, OSError))):
                raise

    def _layer(self, layer: Any) -> str | None:
        if isinstance(layer, nn.Module):
            if id(layer) not in self._layer_names:
                raise ValueError(f"layer is a {type(layer).__name__} that is not part of the model")
            return self._layer_names[id(layer)]
        names = [name for name in self._layer_names.values() if name]
        if OPTIONS["layer"].check(layer) is not None and layer not in names:
            similar = difflib.get_close_matches(layer, names, 5) or names[-5:]
            raise ValueError(
                f"layer must name one of the model's modules, such as {', '.join(similar)}; not {layer!r}"
            )
        return layer


def _refuse_unknown(keywords: Mapping[str, Any]) -> None:
    known = [*DEFAULTS, *SOURCES]
    for name in keywords.keys() - set(known):
        close = difflib.get_close_matches(name, known, 1)
        hint = f"Did you mean {close[0]}? " if close else ""
        raise TypeError(f"Unknown keyword {name!r}. {hint}The keywords are {', '.join(known)}.")
