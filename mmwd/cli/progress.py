"""Show how long work is going, on stderr."""

import sys
import time
from typing import TYPE_CHECKING

from mmwd.cli.output import Json
from mmwd.texts import size, tr

if TYPE_CHECKING:
    from rich.progress import Progress

_QUIET_S = 0.3
_LINE_EVERY_S = 5


class ProgressDisplay:
    """A bar in a terminal; elsewhere, a line now and then."""

    def __init__(self) -> None:
        self._bar: Progress | None = None
        self._shown = time.monotonic()

    def update(self, progress: Json) -> None:
        done, total, waited = progress["done"], progress["total"], time.monotonic() - self._shown
        amount = tr("{done} of {total}", done=size(done), total=size(total)) if total else size(done) if done else ""
        text = ": ".join(filter(None, [tr(progress["task"]).capitalize(), amount]))
        if not sys.stderr.isatty():
            if waited > _LINE_EVERY_S:
                print(text, file=sys.stderr)
                self._shown = time.monotonic()
            return
        if self._bar is None and waited > _QUIET_S:
            from rich.console import Console
            from rich.progress import BarColumn, Progress, TimeElapsedColumn

            self._bar = Progress(
                BarColumn(), TimeElapsedColumn(), "{task.description}", console=Console(stderr=True), transient=True
            )
            self._bar.add_task(text, total=None)
            self._bar.start()
        if self._bar:
            self._bar.update(self._bar.task_ids[0], description=text, completed=done, total=total or done * 2 + 1)

    def close(self) -> None:
        if self._bar:
            self._bar.stop()
            self._bar = None
