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
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_MAX, 0)
        mallopt(M_TRIM_THRESHOLD, 2**31 - 1)
