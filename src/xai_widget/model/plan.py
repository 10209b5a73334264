"""How images of one shape are run: in what batches, and through which copy of the model."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from xai_widget.model.heap import REUSED_BLOCK_BYTES
from xai_widget.model.randomness import normal_noise
from xai_widget.model.trace import Trace

# Larger batches only lose time on a CPU, to page faults and cache misses.
_CPU_BATCH_BYTES = 100 * 2**20
_BYTES_PER_LAYER = 14 * 2**20
_MAX_CPU_BATCH_BYTES = 672 * 2**20
_PAIR_BYTES = 128 * 2**20
_MAX_BATCH = 256
LARGE_ACTIVATION_BYTES = 300 * 2**20
# TorchScript hides its activations; this many times the input is ResNet-50's.
_UNSEEN_ACTIVATIONS = 150


@dataclass
class Plan:
    #: One image, and what the plain model did with it alone.
    image: Tensor
    logits: Tensor
    trace: Trace
    batch_size: int
    #: The model or its faster twin; None until batching and the twin have been checked.
    runner: Any = None

    @property
    def heap_bytes(self) -> int:
        """Room for a batch, a twin and what is cached meanwhile. Only the part in use takes memory."""
        size = self.batch_size * self.trace.activation_bytes + 16 * self.trace.weight_bytes
        return size if self.image.is_cpu else 0

    def checking_batch(self) -> Tensor:
        """The image, and a stranger if there are to be batches."""
        strangers = normal_noise(self.image, 0, "check", range(self.batch_size > 1))
        return torch.cat([self.image[None], strangers * self.image.abs().max()])

    def is_reproduced_by(self, logits: Tensor, dtype: torch.dtype) -> bool:
        # Half precision rounds differently in a batch, and so does TF32, a GPU's default for convolutions.
        rounding = max(8 * torch.finfo(dtype).eps, 1e-4 if logits.is_cpu else 5e-3)
        tolerance = rounding * float(self.logits.nan_to_num(0, 0, 0).abs().max())
        return logits.shape == self.logits.shape and torch.allclose(
            logits, self.logits, rtol=0, atol=tolerance
        )


def fitting_batch(image: Tensor, trace: Trace) -> int:
    if trace.branches:
        return 1
    per_image = (
        max(trace.activation_bytes, 4 * image.nbytes) if trace.layers else _UNSEEN_ACTIVATIONS * image.nbytes
    )
    budget = torch.cuda.mem_get_info(image.device)[0] // 6 if image.is_cuda else _cpu_budget(trace, per_image)
    fewest = 2 if per_image < min(2 * budget, _PAIR_BYTES) else 1
    return max(fewest, min(_MAX_BATCH, budget // per_image))


def _cpu_budget(trace: Trace, per_image: int) -> int:
    # A batch shares the reading of the weights and the overhead of each layer's call.
    worthwhile = max(_CPU_BATCH_BYTES, trace.weight_bytes, len(trace.layers) * _BYTES_PER_LAYER)
    reusable = per_image * REUSED_BLOCK_BYTES // max(trace.largest_activation_bytes, 1)
    return min(worthwhile, reusable, _MAX_CPU_BATCH_BYTES)
