"""Commands that list projects, and say what they are."""

from collections.abc import Callable

from anyio import to_thread

from mmwd.daemon.commands.base import Commands, Json
from mmwd.memory.browse import projects
from mmwd.memory.store.projects.areas import area_of_project
from mmwd.memory.store.projects.grouping import Project


class ProjectCommands(Commands):
    def _project(self, given: str) -> Project:
        return projects.one_project(self._store.projects(), self._project_name(given))

    async def _regroup(self, change: Callable[[], Project]) -> Json:
        await self._settle()
        project = await to_thread.run_sync(change)
        self._daemon.announce_write()
        return {"id": project.id, "project": project.label, "names": project.names}

    async def projects(self) -> Json:
        remark = await self._freshen()
        return {"projects": await to_thread.run_sync(projects.list_projects, self._store), **remark}

    async def project_area(self, name: str) -> Json:
        await self._freshen()
        project = await to_thread.run_sync(self._project, name)
        return {"project": project.label, "area": area_of_project(project)}

    async def merge_projects(self, first: str, second: str) -> Json:
        return await self._regroup(lambda: projects.merge(self._store, self._project(first), self._project(second)))

    async def split_project(self, name: str) -> Json:
        return await self._regroup(lambda: projects.split(self._store, self._as_folder(name) or name))

    async def rename_project(self, project: str, name: str) -> Json:
        return await self._regroup(lambda: projects.rename(self._store, self._project(project), name))
