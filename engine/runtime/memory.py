"""Process-wide memory settings, for Rooftrace's own programs."""

import atexit
import ctypes
import gc
import platform

# The parameter numbers in glibc's malloc.h.
_TRIM_THRESHOLD, _MMAP_MAX, _ARENA_MAX = -1, -4, -8


def tune_memory() -> None:
    """Call before any thread starts, and before the large imports."""
    # By default Python looks for cycles so often that it adds a fifth to imports, and stalls on
    # every few thousand shapes.
    gc.set_threshold(50_000)
    # Its last searches, through all of PyTorch's objects, would add a second to every command.
    atexit.register(gc.freeze)
    # glibc hands each large tensor's pages back to the system, and faulting them in again for the
    # next layer takes up to a quarter of a network's time.
    if platform.libc_ver()[0] == "glibc":
        for parameter, value in ((_TRIM_THRESHOLD, 2**30), (_MMAP_MAX, 0), (_ARENA_MAX, 1)):
            ctypes.CDLL(None).mallopt(parameter, value)
