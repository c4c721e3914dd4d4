"""Commands that share a project with the team."""

from mmwd.daemon.commands.base import Commands


class Sharing(Commands):
    pass
