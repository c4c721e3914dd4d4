"""A machine's sessions, captured and indexed in this process, with no daemon."""

from mmwd.capture.exclusion import Exclusions
from mmwd.capture.read.tail import Tailer
from mmwd.capture.roots import named_roots, walk
from mmwd.daemon.storage import open_store
from mmwd.files import private_folder
from mmwd.memory.memory import Memory
from mmwd.paths import StateFolder


def remembered(machine, memory=None):
    """Given the memory of an earlier call, it takes in what is new. Databases are passed over."""
    state = StateFolder(private_folder(machine.state))
    memory = memory or Memory(open_store(state), None)
    tailer = Tailer(memory.store, "here", Exclusions(state.exclusions, memory.store))
    for tree in (tree for root in named_roots({"MMW_SESSIONS_HOME": str(machine.home)}) for tree in root.trees()):
        for file in walk(tree, tree.folder):
            if not file.is_database:
                tailer.capture(file)
    memory.catch_up()
    return memory
