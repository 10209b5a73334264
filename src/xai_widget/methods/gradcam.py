"""Grad-CAM (Selvaraju et al., 2017): ReLU(Σₖ αₖAₖ), where αₖ is the mean of ∂F/∂Aₖ over the layer's grid."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.graph import get_gradient_edge

from xai_widget.methods.case import Case, Method
from xai_widget.model.grids import as_grid
from xai_widget.model.modes import plain_autograd
from xai_widget.model.network import Network
from xai_widget.model.snapshot import named_modules_in
from xai_widget.options import Layer
from xai_widget.saliency import Attribution, BlankMap

_LAYER = Layer("layer", "Layer")
# Inside a transformer block these hold projections, not the features that the block reads.
_NEVER_CHOSEN = (nn.Linear, nn.Dropout, nn.Identity)
_LAYERS_PER_PASS = 12


def grid_layers(case: Case) -> tuple[str, ...]:
    """The modules whose output has a spatial grid, in the order in which they finish."""

    def find() -> tuple[str, ...]:
        found: dict[str, None] = {}

        def note(name: str, output: Tensor) -> None:
            found.pop(name, None)
            if as_grid(output, *case.image.shape[1:]) is not None:
                found[name] = None

        network = case.network.for_hooks
        modules = named_modules_in(network.model)
        names = [
            name
            for name, module in modules.items()
            if name and not isinstance(module, torch.jit.ScriptModule)
        ]
        with _watching(network, names, note), torch.no_grad():
            network.call(network.model, case.image[None])
        return tuple(found)

    return case.store.step(("grid layers", case.image.shape), find)


@contextmanager
def _watching(network: Network, names: list[str], see: Callable[[str, Tensor], None]) -> Iterator[None]:
    def hook(name: str, module: nn.Module, inputs: Any, output: Any) -> None:
        output = output[0] if isinstance(output, (tuple, list)) and output else output
        if isinstance(output, Tensor):
            see(name, output)

    modules = named_modules_in(network.model)
    with ExitStack() as hooks, plain_autograd():
        for name in names:
            hooks.enter_context(modules[name].register_forward_hook(partial(hook, name)))
        yield


def _first_with_gradient(case: Case, names: list[str]) -> tuple[str, Tensor] | None:
    network, size = case.network.for_hooks, case.image.shape[1:]
    seen: dict[str, tuple[Tensor, Any]] = {}

    def keep(name: str, output: Tensor) -> None:
        # The value and its place in the graph as they are now: an in-place ReLU may come next.
        if output.requires_grad:
            seen[name] = (output.detach().clone(), get_gradient_edge(output))

    with _watching(network, names, keep):
        image = case.image[None].detach().requires_grad_()
        logits = network.call(network.model, image)
        edges = [edge for _, edge in seen.values()]
        gradients = dict(zip(seen, network.backward(logits, case.target, edges or [image]), strict=False))
    for name in names:
        gradient = gradients.get(name)
        slopes = None if gradient is None else as_grid(gradient, *size)
        if slopes is not None and slopes.any():
            features = as_grid(seen[name][0], *size)
            assert features is not None
            weights = slopes.to(case.image.dtype).mean((1, 2), keepdim=True)
            return name, (weights * features).sum(0, keepdim=True).relu()
    return None


def _explain(case: Case, settings: Mapping[str, Any]) -> Attribution:
    layer, layers = settings[_LAYER.name], grid_layers(case)
    key = (*case.key, "gradcam", layer)

    def compute() -> Attribution:
        if not layers:
            raise ValueError(
                "Grad-CAM needs a layer with a spatial grid and found none. "
                "The layers of exported and TorchScript models and of plain functions cannot be reached."
            )
        if layer is not None and layer not in layers:
            raise ValueError(
                f"The layer {layer!r} has no spatial grid. Those that do end with {', '.join(layers[-3:])}."
            )
        modules = named_modules_in(case.network.model)
        names = (
            [layer]
            if layer
            else [name for name in layers[::-1] if not isinstance(modules[name], _NEVER_CHOSEN)]
        )
        # A CNN's last layer nearly always serves, so it is tried alone, with a short backward pass.
        starts = range(1, len(names), _LAYERS_PER_PASS)
        for group in [names[:1], *(names[start : start + _LAYERS_PER_PASS] for start in starts)]:
            if found := _first_with_gradient(case, group):
                if found[1].max() == 0:
                    raise BlankMap(
                        f"The map is zero everywhere: no part of {found[0]} speaks for this class."
                    )
                return Attribution(key, found[1], detail=found[0])
        raise BlankMap(f"The gradient is zero everywhere at {layer or 'every layer with a spatial grid'}.")

    return case.store.step(key, compute)


GRADCAM = Method("Grad-CAM", _explain, (_LAYER,))
