"""What `mmwctl share` needs to know.

The grant itself goes from the terminal to the hub, so no caller here can make one.
"""

from contextlib import suppress

import anyio
from anyio import to_thread

from mmwd.capture.exclusion import Exclusions
from mmwd.daemon.commands.base import Commands, Json
from mmwd.errors import MmwdError, NotFoundError
from mmwd.memory.browse.projects import one_project
from mmwd.memory.browse.sessions import find_session
from mmwd.memory.store.projects.extent import Extent
from mmwd.memory.store.projects.paths import folder_at
from mmwd.sync import wire
from mmwd.texts import tr

_UPLOAD_WAIT_S = 5


class Sharing(Commands):
    async def share_plan(self, project: str, sessions: list[str], is_grant: bool) -> Json:
        """The project and the sessions, as far as this device knows them."""
        if is_grant:
            await self._settle()
            with anyio.move_on_after(_UPLOAD_WAIT_S):  # The hub counts what it holds.
                await self._cycle()
        else:
            await self._freshen()
        return await to_thread.run_sync(self._plan, project, sessions, is_grant)

    def _plan(self, project: str, sessions: list[str], is_grant: bool) -> Json:
        plan: Json = {"extent": None, "sessions": list(map(self._named, sessions))}
        if project and is_grant:
            plan["extent"] = self._extent(project)
        elif project:
            with suppress(NotFoundError):  # Another device may have shared it.
                projects = self._store.projects()
                plan["extent"] = Extent.of(projects, one_project(projects, self._project_name(project)))
        return plan

    def _named(self, given: str) -> wire.Named:
        with suppress(NotFoundError):
            return wire.Named(find_session(self._memory.archive, given).session, is_whole=True)
        return wire.Named(given.strip())

    def _extent(self, name: str) -> Extent:
        """Without the checkouts that this device keeps to itself."""
        projects, exclusions = self._store.projects(), Exclusions(self._daemon.state.exclusions, self._store)
        project = one_project(projects, self._project_name(name))
        let_out = {id: each for id, each in project.checkouts.items() if not exclusions.judge(id, [folder_at(each)])}
        if not let_out:
            raise MmwdError(
                tr(
                    "{project} is left out or kept on this computer. See `mmwctl exclude --help`.",
                    project=project.label,
                )
            )
        remotes = [each for each in project.remotes if any(each == checkout.remote for checkout in let_out.values())]
        return Extent.of(projects, project._replace(checkouts=let_out, remotes=remotes))
