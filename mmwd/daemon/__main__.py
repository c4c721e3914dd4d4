"""The daemon as a shim or mmwctl starts it. Several may try at once; all but one leave quietly."""

import contextlib
import sys

from mmwd.daemon.startup import AlreadyRunningError, run
from mmwd.errors import MmwdError

try:
    with contextlib.suppress(AlreadyRunningError):
        run()
except (MmwdError, OSError) as error:
    sys.exit(str(error))
