"""Read the arguments of the editors' tools, where they are spelt as no other client's."""

from collections.abc import Callable

from mmwd.clients.work import tools
from mmwd.clients.work.actions import Action, Edit, FileEdit, Other, Read, Replacement, Search, Shell, Todo, Todos, Web
from mmwd.clients.work.messages import flatten
from mmwd.clients.work.records import objects
from mmwd.clients.work.tools import Arguments, text

_PATH = ("file_path", "filePath", "path", "target_file", "targetFile", "relativeWorkspacePath", "target_notebook")
_NEW = ("new_string", "newString", "code_edit", "code", "newCode", "streamingContent", "contents", "content")
_SOUGHT = ("pattern", "query", "glob_pattern", "globPattern")
_AMONG = ("path", "includePattern", "target_directory", "targetDirectory", "relative_workspace_path", "directoryPath")


def shell(arguments: Arguments) -> Action:
    action = tools.shell(arguments)
    if isinstance(action, Shell):
        action.folder = action.folder or text(arguments, "workingDirectory")
        action.purpose = action.purpose or text(arguments, "explanation")
    return action


def read(arguments: Arguments) -> Action:
    return Read(text(arguments, *_PATH))


def _on_file(reader: Callable[[str, Arguments], FileEdit]) -> Callable[[Arguments], Action]:
    def action(arguments: Arguments) -> Action:
        each_file = objects(arguments.get("replacements")) or [arguments]
        edits = [reader(path, each) for each in each_file if (path := text(each, *_PATH))]
        return Edit(edits) if edits else Other()

    return action


def _replacements(arguments: Arguments) -> list[Replacement]:
    changes = objects(arguments.get("edits")) or [arguments]
    return [Replacement(text(each, "old_string", "oldString"), text(each, *_NEW)) for each in changes]


write = _on_file(lambda path, arguments: FileEdit(path, "written", _replacements(arguments)))
edit = _on_file(lambda path, arguments: FileEdit(path, "edited", _replacements(arguments)))
delete = _on_file(lambda path, arguments: FileEdit(path, "deleted"))


def search(arguments: Arguments) -> Action:
    return Search(text(arguments, *_SOUGHT), text(arguments, *_AMONG))


def web(arguments: Arguments) -> Action:
    return Web(flatten(arguments.get("urls")) or text(arguments, "url", "search_term", "searchTerm", "query"))


def todos(arguments: Arguments) -> Action:
    listed = arguments.get("todos", arguments.get("todoList"))

    def item(given: Arguments) -> Todo:
        spelt = {"content": text(given, "content", "title"), "status": text(given, "status").replace("-", "_")}
        return tools.todo(spelt, flatten(given.get("id")))

    return Todos(list(map(item, objects(listed))), not arguments.get("merge")) if isinstance(listed, list) else Other()
