"""Hands freed memory back to the system. glibc keeps the holes between large tensors, a gigabyte of them."""

import ctypes
import platform
import time

# The next batch pays for the pages again, so this must be rare.
_INTERVAL_SECONDS = 3.0
_last_trim = 0.0


def trim_now_and_then() -> None:
    global _last_trim
    if time.monotonic() > _last_trim + _INTERVAL_SECONDS and platform.libc_ver()[0] == "glibc":
        _last_trim = time.monotonic()
        ctypes.CDLL(None).malloc_trim(0)
