"""Where glibc puts tensors. Memory that comes fresh from the system costs a millisecond a megabyte."""

import ctypes
import platform
import time

import numpy as np

#: A larger block is mapped afresh each time.
REUSED_BLOCK_BYTES = 31 * 2**20
_MAX_RESERVED_BLOCKS = 64
_IS_GLIBC = platform.libc_ver()[0] == "glibc"
# The next batch pays for the pages again, so this must be rare.
_INTERVAL_SECONDS = 3.0
_last_trim = 0.0


def reserve(nbytes: int) -> object:
    """Make room for tensors in this thread's heap, which stays while the result is held. It touches no page.

    Once a block is freed, smaller ones come from the heap, which shrinks only from the top (mallopt(3)).
    NumPy asks for huge pages under its large arrays, and the tensors that take their place inherit them.
    """
    if not _IS_GLIBC:
        return None
    count = min(_MAX_RESERVED_BLOCKS, nbytes // REUSED_BLOCK_BYTES + 2)
    try:
        np.empty(REUSED_BLOCK_BYTES, np.uint8)
        return [np.empty(REUSED_BLOCK_BYTES, np.uint8) for _ in range(count)][-1]
    except MemoryError:
        # Under `ulimit -v` the work itself may still fit.
        return None


def trim() -> None:
    """Hand back the holes between tensors, which can add up to a gigabyte."""
    global _last_trim
    _last_trim = time.monotonic()
    if _IS_GLIBC:
        ctypes.CDLL(None).malloc_trim(0)


def trim_now_and_then() -> None:
    if time.monotonic() > _last_trim + _INTERVAL_SECONDS:
        trim()
