"""Settings for the whole process, which an agent makes and a library should not."""

import ctypes
import os
import platform

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4
ROUTINES = "384"


def tune_allocation() -> None:
    """Have glibc reuse freed memory, and oneDNN keep fewer compiled routines, at nearly half a megabyte each.

    Else every large tensor is new memory from the system, whose page faults take up to a third of a training step.
    """
    for name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(name, ROUTINES)
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_MAX, 0)
        libc.mallopt(M_TRIM_THRESHOLD, 2**31 - 1)
        libc.malloc_trim(0)  # A run ends by loading its best model, which need not come on top of training's heap.
