"""Every operation of the memory API, once: the routes, the tools and the OpenAPI document are made from these."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, get_type_hints

from pydantic import BaseModel, ValidationError

from mmwd.hub.memory_api import answers, finding, keeping, tree
from mmwd.hub.memory_api.visit import Visit
from mmwd.hub.refusals import RefusalError
from mmwd.mcp.protocol import Json


@dataclass(frozen=True)
class Operation:
    run: Callable[[Visit, Any], object]
    description: str
    # All but "reads" need a key that may write.
    effect: Literal["reads", "inspects", "adds", "erases"] = "reads"
    without_memory: Callable[[Any], object] | None = None  # The answer for an unknown end user, if not 404.

    @property
    def name(self) -> str:
        return self.run.__name__

    @cached_property
    def request(self) -> type[BaseModel]:
        model: type[BaseModel] = list(get_type_hints(self.run).values())[1]
        return model

    @property
    def answer(self) -> object:
        return get_type_hints(self.run)["return"]

    @property
    def needs_writing(self) -> bool:
        return self.effect != "reads"

    def parse(self, given: object, *where: str) -> BaseModel:
        try:
            return self.request.model_validate(given)
        except ValidationError as error:
            faults = [{"type": e["type"], "loc": [*where, *e["loc"]], "msg": e["msg"]} for e in error.errors()]
            raise RefusalError(422, faults) from None

    @cached_property
    def listing(self) -> Json:
        hints = {"readOnlyHint": False, "destructiveHint": False} if self.needs_writing else {"readOnlyHint": True}
        schema = self.request.model_json_schema()
        return {
            "name": f"memory_{self.name}",
            "description": self.description,
            "inputSchema": schema,
            "annotations": hints,
        }


OPERATIONS = [
    Operation(finding.search, "Ask the user's memory in plain words. Gives passages, dated facts, and what holds now."),
    Operation(finding.grep, "Find passages with this exact text, in any letter case, the newest first."),
    Operation(tree.read, "Read a passage, or a thread's facts, by its path."),
    Operation(tree.ls, "List a folder of the memory."),
    Operation(finding.around, "A passage with those before and after it in its thread."),
    Operation(finding.history, "How the facts about a person or thing changed, the oldest first."),
    Operation(finding.latest, "The newest passages."),
    Operation(tree.overview, "What the memory holds, and how it is laid out."),
    Operation(keeping.add, "Save messages, documents or notes. They can be found at once.", "adds"),
    Operation(
        keeping.forget,
        "Erase items for good, with their versions and facts. Gives a receipt.",
        "erases",
        lambda _: answers.Receipt(0, {}, 0),
    ),
    Operation(keeping.correct, "Withdraw one fact for good, and save what is right as a note.", "adds"),
    Operation(
        keeping.versions,
        "An item's state and versions.",
        "inspects",
        lambda given: answers.Life(given.id, "unknown", []),
    ),
    Operation(keeping.status, "How far each item has been taken in.", "inspects"),
    Operation(keeping.lineage, "What an item produced, or where a fact came from.", "inspects"),
]
TOOLS = {f"memory_{each.name}": each for each in OPERATIONS if each.effect == "reads" or each.run is keeping.add}
