"""How long outline, blame, stats and the lists take on a generated home.

python -m tests.bench.work --mb 1000 --seed 11
"""

import random
import statistics
from unittest import mock

from mmwd.cli.client import ask
from tests.bench.measuring import bound, generated_machine, seconds
from tests.rig.page import Ui

_SAMPLES = 40


def timed(measure, action, inputs, limit=None):
    times = sorted(1000 * seconds(lambda each=each: action(each)) for each in inputs)
    if limit:
        bound(f"{measure}, median ms", statistics.median(times), limit)
        bound(f"{measure}, slowest of {len(times)}", times[-1], limit)
    else:
        print(f"{measure + ', median ms':<46}{statistics.median(times):>10.4g}", flush=True)


def measure(machine):
    machine.sync()
    listed, chance = list(machine.sessions().values()), random.Random(1)
    some = [each["session"] for each in chance.sample(listed, _SAMPLES)]
    longest = [each["session"] for each in sorted(listed, key=lambda each: -each["size"])[:10]]
    files = [each["path"] for session in longest for each in machine.json("outline", session)["files"][:4]]
    tools = machine.shim(machine.home, MMW_SCOPE="all")
    timed("Tool outline", lambda id: tools.call("outline", id=id), some, 20)
    timed("Tool outline, longest sessions", lambda id: tools.call("outline", id=id), longest, 20)
    timed("Tool blame", lambda path: tools.call("blame", path=path), files, 20)
    timed("Tool blame, a line", lambda path: tools.call("blame", path=f"{path}:3", text="return self.value"), files, 20)
    timed("Tool read, from the end", lambda id: tools.call("read", id=id, from_end=True), some)
    timed("Tool recent", lambda _: tools.call("recent"), range(10))
    timed("Tool search, by file", lambda path: tools.call("search", query="return value", file=path), files)
    timed("Tool search, by git branch", lambda path: tools.call("search", query=path, git_branch="main"), files)
    dimensions = ["day", "project", "client", "model", "device"] * 2
    with mock.patch.dict("os.environ", machine.env):
        timed("Stats, asked of the daemon", lambda by: ask("stats", by=by, filters={}), dimensions, 200)
    timed("mmwctl stats", lambda by: machine.ctl("stats", "--by", by), dimensions)
    timed("mmwctl outline", lambda id: machine.ctl("outline", id), some[:10])
    timed("mmwctl blame", lambda path: machine.ctl("blame", path), files[:10])
    timed("mmwctl sessions", lambda _: machine.ctl("sessions"), range(3))
    timed("mmwctl sessions, in a terminal", lambda _: machine.in_terminal("mmwctl", "sessions"), range(5))
    with Ui(machine) as ui:
        timed("The Activity page, 365 days", lambda _: ui.http.get("/activity?days=365").raise_for_status(), range(5))
        timed("The reader", lambda id: ui.http.get(f"/read/{id}").raise_for_status(), some[:10])


def main():
    with generated_machine(__doc__) as (machine, _):
        measure(machine)


if __name__ == "__main__":
    main()
