"""Keep a long-lived process small under glibc, which holds on to what tantivy's short-lived threads have freed."""

import ctypes

_LIBC = ctypes.CDLL(None)
_IS_GLIBC = hasattr(_LIBC, "malloc_trim")
_M_ARENA_MAX = -8


def use_one_heap() -> None:
    """It holds for the threads that start afterwards."""
    if _IS_GLIBC:
        _LIBC.mallopt(_M_ARENA_MAX, 1)


def return_free_memory() -> None:
    if _IS_GLIBC:
        _LIBC.malloc_trim(0)
