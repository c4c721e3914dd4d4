"""What callers send. The contract's errors are pydantic's, so pydantic checks them."""

import re
from datetime import UTC, datetime
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, StringConstraints, model_validator
from pydantic_core import PydanticCustomError

from mmwd.memory.store.items import Kind

MAX_NESTING = 32
_DATE = r"^\d{4}-\d{2}-\d{2}"


def _date_text(value: object) -> datetime:
    if not isinstance(value, str):
        raise PydanticCustomError("string_type", "Input should be a valid string")
    if len(value) > 40 or not re.match(_DATE, value.strip()):
        raise PydanticCustomError("string_pattern_mismatch", "Write a date like 2026-05-23 or 2026-05-23T14:00:00Z")
    try:
        moment = datetime.fromisoformat(value.strip().upper())
    except ValueError:
        raise PydanticCustomError("datetime_parsing", "There is no such date or time") from None
    moment = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    if moment.timestamp() < 0 or moment >= datetime(9999, 12, 31, tzinfo=UTC):
        raise PydanticCustomError("datetime_range", "A date must lie between 1970 and 9999")
    return moment


def _shallow(metadata: dict[str, Any]) -> dict[str, Any]:
    level: list[Any] = [metadata]
    for _ in range(MAX_NESTING):
        values = (value for each in level for value in (each.values() if isinstance(each, dict) else each))
        level = [value for value in values if isinstance(value, dict | list)]
    if level:
        raise PydanticCustomError("too_deep", "metadata may be nested {limit} deep", {"limit": MAX_NESTING})
    return metadata


def _without_nul(name: str) -> str:
    if "\0" in name:
        raise PydanticCustomError("string_pattern_mismatch", "A name, id or path cannot hold the NUL character")
    return name


Short = Annotated[str, StringConstraints(max_length=512), AfterValidator(_without_nul)]
Name = Annotated[str, StringConstraints(min_length=1, max_length=512), AfterValidator(_without_nul)]
Words = Annotated[str, StringConstraints(min_length=1, max_length=2000)]
Date = Annotated[
    datetime, BeforeValidator(_date_text, json_schema_input_type=Annotated[str, Field(pattern=_DATE, max_length=40)])
]
Names = Annotated[list[Short], Field(max_length=500, fail_fast=True)]
Scope = Annotated[Short | None, Field(description="Only paths that start so")]


def milliseconds(moment: datetime) -> int:
    return round(moment.timestamp() * 1000)


class Author(BaseModel):
    id: Short | None = None
    name: Short | None = None
    email: Short | None = None
    handle: Short | None = None
    self: bool = False


class Item(BaseModel):
    text: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
    kind: Kind = "message"
    id: Annotated[Short | None, Field(description="Send it again to make a new version")] = None
    at: Date | None = None
    expires: Date | None = None
    role: Short | None = None
    session: Short | None = None
    title: Short | None = None
    about: Annotated[list[Short], Field(max_length=20, fail_fast=True)] | None = None
    metadata: Annotated[dict[str, Any], AfterValidator(_shallow)] | None = None
    author: Short | Author | None = None

    @property
    def author_name(self) -> str:
        if isinstance(who := self.author, Author):
            return who.name or who.handle or who.email or who.id or ""
        return who or ""


class Add(BaseModel):
    items: Annotated[list[Item], Field(min_length=1, max_length=500, fail_fast=True)]
    wait: bool = False


class Window(BaseModel):
    after: Annotated[Date | None, Field(description="From this date or time on")] = None
    before: Annotated[Date | None, Field(description="Up to this date or time, without it")] = None


class Search(Window):
    query: Words
    scope: Scope = None
    fast: bool = False


class Grep(BaseModel):
    pattern: Words
    scope: Scope = None
    limit: Annotated[int, Field(ge=1, le=50)] = 50


class Path(BaseModel):
    path: Short = ""


class Around(BaseModel):
    passage_id: Name
    width: Annotated[int, Field(ge=1, le=5)] = 2


class History(BaseModel):
    subject: Name
    attribute: Short | None = None


class Latest(Window):
    k: Annotated[int, Field(ge=1, le=50)] = 10
    place: Annotated[Short, Field(description="A session, or a name in `about`")] = ""


class Overview(BaseModel):
    pass


class Forget(BaseModel):
    items: Names | None = None
    sessions: Names | None = None
    threads: Names | None = None
    events: Names | None = None

    @model_validator(mode="after")
    def _names_something(self) -> Self:
        if not (self.items or self.sessions or self.threads or self.events):
            raise PydanticCustomError("missing", "Give items, sessions, threads or events to forget")
        return self


class Correct(BaseModel):
    record_id: Name
    replacement: Annotated[str, StringConstraints(strip_whitespace=True, max_length=4000)] | None = None


class Id(BaseModel):
    id: Name


class Status(BaseModel):
    ids: Annotated[Names, Field(min_length=1)]
