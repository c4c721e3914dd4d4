"""What mmwctl can ask of the daemon."""

from mmwd.daemon.commands.backups import Backups
from mmwd.daemon.commands.erasing import Erasing
from mmwd.daemon.commands.importing import Importing
from mmwd.daemon.commands.notes import NoteCommands
from mmwd.daemon.commands.page import PageCommands
from mmwd.daemon.commands.projects import ProjectCommands
from mmwd.daemon.commands.repairing import Repairing
from mmwd.daemon.commands.resuming import Resuming
from mmwd.daemon.commands.running import Running
from mmwd.daemon.commands.sessions import Sessions
from mmwd.daemon.commands.sharing import Sharing
from mmwd.daemon.commands.work import Work

GROUPS = {
    name: group
    for group in (
        Running,
        Repairing,
        Backups,
        Sessions,
        Work,
        Resuming,
        Sharing,
        Importing,
        Erasing,
        NoteCommands,
        ProjectCommands,
        PageCommands,
    )
    for name in vars(group)
    if not name.startswith("_")
}
