"""Shields our arithmetic from the modes that the caller has switched on."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch


@contextmanager
def plain_autograd() -> Iterator[None]:
    """Undo no_grad, inference_mode and autocast, on this thread."""
    with torch.inference_mode(False), torch.enable_grad(), ExitStack() as casts:
        for device in filter(torch.is_autocast_enabled, ("cpu", "cuda", "mps", "xpu")):
            casts.enter_context(torch.autocast(device, enabled=False))
        yield
