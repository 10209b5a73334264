"""Class names."""

import difflib
import functools
from collections.abc import Mapping
from typing import Any

from xai_widget.model.snapshot import named_modules_in


class Labels:
    """Names by class index: the user's, or those in a timm or Hugging Face model's configuration."""

    def __init__(self, labels: Any, model: Any) -> None:
        labels = _declared(model) if labels is None else labels
        if isinstance(labels, (str, bytes)) or not hasattr(labels, "__iter__"):
            raise TypeError("labels must be a list of names, or a dict from class index to name")
        pairs = list(labels.items() if isinstance(labels, Mapping) else enumerate(labels))
        # A dataset's class_to_idx runs the other way.
        if pairs and all(isinstance(name, str) and isinstance(index, int) for name, index in pairs):
            pairs = [(index, name) for name, index in pairs]
        try:
            self.names = {int(index): str(name) for index, name in pairs}
        except ValueError as error:
            raise ValueError("labels must map class indices to names") from error

    def name(self, index: int, single_output: bool = False) -> str:
        if single_output and len(self.names) < 2:
            name = self.names.get(0)
            return (f"not {name}", name)[index] if name else ("lower output", "higher output")[index]
        return self.names.get(index, f"class {index}")

    def index(self, label: str) -> int:
        """The class with this name or, failing that, with it among its comma-separated synonyms."""
        wanted = label.casefold()
        matches = [index for index, name in self.names.items() if name == label] or [
            index
            for index, name in self.names.items()
            if wanted in (name.casefold(), *name.casefold().split(", "))
        ]
        if len(matches) > 1:
            raise ValueError(f"target {label!r} names the classes {matches[:10]}. Pass one of these indices.")
        if not self.names:
            raise ValueError(
                f"target {label!r} is a name, but no labels are known. Pass labels=, or a class index."
            )
        if not matches:
            close = (
                difflib.get_close_matches(label, self.names.values(), cutoff=0.4)
                or list(self.names.values())[:5]
            )
            raise ValueError(
                f"target {label!r} is not among the labels, which include {', '.join(map(repr, close))}"
            )
        return matches[0]


def _declared(model: Any) -> Any:
    root = next(iter(named_modules_in(model).values()), None)
    if names := getattr(getattr(root, "config", None), "id2label", None):
        return names
    config = getattr(root, "pretrained_cfg", None) or {}
    if config.get("label_names"):
        return config["label_names"]
    if not config or config.get("num_classes") != getattr(root, "num_classes", None):
        return {}
    from timm.data import infer_imagenet_subset

    subset = infer_imagenet_subset(root)
    return _imagenet_names(subset) if subset else {}


@functools.cache
def _imagenet_names(subset: str) -> tuple[str, ...]:
    """timm parses 20,000 definitions each time that it is asked."""
    from timm.data import ImageNetInfo

    return tuple(ImageNetInfo(subset).label_descriptions())
