"""What the choice of kernels depends on."""

import torch


def has_avx512() -> bool:
    """oneDNN then uses it. MKL does only on Intel's processors, so its products may take twice as long."""
    return torch.backends.cpu.get_cpu_capability() == "AVX512"
