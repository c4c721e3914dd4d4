"""The memory API's description, made from the types that check and answer its requests."""

import msgspec
from pydantic.json_schema import models_json_schema

from mmwd import __version__
from mmwd.hub.accounts import end_users
from mmwd.hub.memory_api import answers
from mmwd.hub.memory_api.operations import OPERATIONS, Operation
from mmwd.mcp.protocol import Json

MAX_IDEMPOTENCY_KEY = 200
_REFERENCE = "#/components/schemas/"
_REFUSALS = {
    "400": "The end user's id is missing or unusable.",
    "401": "The key is missing, unknown, expired or revoked.",
    "402": "The plan does not allow it now.",
    "403": "The key is read-only, the account's access has ended, or the origin is foreign.",
    "404": "The end user has no memory yet, or it has no such fact or passage.",
    "413": "The body is too large.",
    "422": "A field is of the wrong type or out of bounds.",
    "429": "Too many requests. Retry-After says how long to wait.",
    "503": "The memory is being indexed. Retry-After says how long to wait.",
    "507": "The hub is low on disk.",
}


class Fault(msgspec.Struct):
    type: str
    loc: list[str | int]
    msg: str


class Refusal(msgspec.Struct):
    detail: str | list[Fault]


def _json(schema: Json, **more: object) -> Json:
    return {"content": {"application/json": {"schema": schema}}, **more}


def _header(name: str, *, required: bool = False, **bounds: object) -> Json:
    return {"name": name, "in": "header", "required": required, "schema": {"type": "string", **bounds}}


def _headers(operation: Operation) -> list[Json]:
    user = _header(end_users.HEADER, required=True, pattern=f"^{end_users.ID_PATTERN}$")
    repeatable = [_header("Idempotency-Key", maxLength=MAX_IDEMPOTENCY_KEY)] if operation.name == "add" else []
    return [user, _header("X-Request-Id", maxLength=128), *repeatable]


def document(url: str) -> Json:
    bodies, inputs = models_json_schema(
        [(each.request, "validation") for each in OPERATIONS], ref_template=_REFERENCE + "{model}"
    )
    (refusal, me, *results), outputs = msgspec.json.schema_components(
        [Refusal, answers.Me, *(each.answer for each in OPERATIONS)], ref_template=_REFERENCE + "{name}"
    )
    refusals = {status: _json(refusal, description=meaning) for status, meaning in _REFUSALS.items()}
    about_key = {"200": _json(me, description="Done."), "401": refusals["401"], "403": refusals["403"]}
    paths = {"/v1/me": {"get": {"operationId": "me", "summary": "What this key may do.", "responses": about_key}}}
    for operation, result in zip(OPERATIONS, results, strict=True):
        described: Json = {
            "operationId": f"memory_{operation.name}",
            "summary": operation.description,
            "parameters": _headers(operation),
            "requestBody": _json(bodies[operation.request, "validation"], required=True),
            "responses": {"200": _json(result, description="Done."), **refusals},
        }
        paths[f"/v1/memory/{operation.name}"] = {"post": described}
    return {
        "openapi": "3.1.0",
        "info": {"title": "mmw-hub memory API", "version": __version__},
        "servers": [{"url": url}],
        "security": [{"key": []}],
        "paths": paths,
        "components": {
            "schemas": inputs["$defs"] | outputs,
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
        },
    }
