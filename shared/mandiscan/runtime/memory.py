"""Keep the allocator and the garbage collector from repeating their work in a long-lived process."""

import ctypes
import gc
import platform
from collections.abc import Iterator
from contextlib import contextmanager

# Parameters of mallopt(3), and the values to which glibc may raise them by itself.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_KEPT_BYTES, _MAPPED_FROM_BYTES = 64 * 2**20, 32 * 2**20


def keep_freed_memory() -> None:
    """Otherwise each image gets fresh pages from the kernel, which costs a seventh of its analysis."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, _MAPPED_FROM_BYTES)
        libc.mallopt(_M_TRIM_THRESHOLD, _KEPT_BYTES)


@contextmanager
def loading() -> Iterator[None]:
    """For modules and models that stay for good: no collection walks them, now or during a request."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
