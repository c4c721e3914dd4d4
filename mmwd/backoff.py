"""How long to wait before trying again."""

import random


def backoff_s(failures: int, longest_s: float) -> float:
    """A second after the first failure in a row, and twice as long after each further one."""
    return min(2.0 ** min(failures - 1, 16), longest_s)


def jittered(seconds: float) -> float:
    """So that devices which failed together do not come back together."""
    return seconds * random.uniform(0.7, 1)
