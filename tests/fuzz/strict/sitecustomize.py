"""Loaded by the processes under test, to cap their memory."""

import resource
import sys

if sys.platform == "linux":
    resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
