"""When glibc hands freed memory back to the system. Taking it again costs a millisecond a megabyte."""

import ctypes
import platform
import time

import torch

#: A larger block is mapped afresh each time.
REUSED_BLOCK_BYTES = 31 * 2**20
# The next batch pays for the pages again, so this must be rare.
_INTERVAL_SECONDS = 3.0
_last_trim = 0.0


def untouched_block() -> torch.Tensor:
    """It costs no page, and keeps a batch's memory mapped for the next one in two ways (mallopt(3)).

    Once it has been freed, smaller blocks come from the heap. While it is held, the heap below it stays.
    """
    return torch.empty(REUSED_BLOCK_BYTES, dtype=torch.uint8, device="cpu")


def trim_now_and_then() -> None:
    """It keeps the holes between large tensors, a gigabyte of them."""
    global _last_trim
    if time.monotonic() > _last_trim + _INTERVAL_SECONDS and platform.libc_ver()[0] == "glibc":
        _last_trim = time.monotonic()
        ctypes.CDLL(None).malloc_trim(0)
