"""Random numbers that leave every global generator alone."""

import zlib
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

_DRAWS = {
    *(torch.rand, torch.randn, torch.randint, torch.randperm, torch.normal, torch.bernoulli),
    *(torch.multinomial, torch.poisson, Tensor.bernoulli, Tensor.multinomial, Tensor.bernoulli_),
    *(Tensor.normal_, Tensor.uniform_, Tensor.random_, Tensor.exponential_),
}
_LIKE_DRAWS: dict[Any, Callable[..., Tensor]] = {
    torch.rand_like: Tensor.uniform_,
    torch.randn_like: Tensor.normal_,
}


def generator(seed: int, stream: str, index: int = 0) -> torch.Generator:
    """The generator of one draw. It is on the CPU, so that every device sees the same numbers."""
    return torch.Generator().manual_seed(_seed_of_draw(seed, stream, index))


def _seed_of_draw(seed: int, stream: str, index: int) -> int:
    # The CPU generator keeps only 32 bits of a seed; the odd stride keeps a stream's draws apart.
    return (zlib.crc32(f"{stream}:{seed}".encode()) + index * 0x9E3779B1) % 2**32


def normal_noise(like: Tensor, seed: int, stream: str, indices: range) -> Tensor:
    """Standard normal draws (len(indices), *like.shape). Draw k depends on seed, stream, k and shape."""
    noise = torch.empty(len(indices), *like.shape, dtype=torch.float32, device="cpu", pin_memory=like.is_cuda)
    source = torch.Generator()
    for row, index in zip(noise, indices, strict=True):
        row.normal_(generator=source.manual_seed(_seed_of_draw(seed, stream, index)))
    return noise.to(like.device, like.dtype, non_blocking=like.is_cuda)


class PrivateRandomness(TorchFunctionMode):
    """Gives other people's code, on this thread alone, a seeded generator in place of torch's global one."""

    def __init__(self, seed: int) -> None:
        super().__init__()
        self._seed = seed
        self._generators: dict[torch.device, torch.Generator] = {}

    def __torch_function__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        options = dict(kwargs or {})
        if (func not in _DRAWS and func not in _LIKE_DRAWS) or options.get("generator") is not None:
            return func(*args, **options)
        options.pop("generator", None)
        if func in _LIKE_DRAWS:
            out = torch.empty_like(*args, **options)
            return _LIKE_DRAWS[func](out, generator=self._on(out.device))
        tensors = (item for item in (*args, *options.values()) if isinstance(item, Tensor))
        device = options.get("device") or next((item.device for item in tensors), torch.get_default_device())
        return func(*args, **options, generator=self._on(torch.device(device)))

    def _on(self, device: torch.device) -> torch.Generator:
        if device not in self._generators:
            self._generators[device] = torch.Generator(device).manual_seed(self._seed)
        return self._generators[device]
