"""The index: tantivy's terms and the catalog, in a folder that can be thrown away."""

import shutil
import threading
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path

import tantivy

from mmwd.clients.work.records import digest
from mmwd.errors import DiskFullError, MmwdError
from mmwd.files import private_folder
from mmwd.memory.index import analysis
from mmwd.memory.index.catalog import Catalog, id_range
from mmwd.memory.index.traits import TRAIT_BITS

FORMAT = 4  # Raise it when the parsers, the analyzers or the catalog change: every index is then rebuilt.
FOLDER = f"v{FORMAT}"
_TRASH = "discarded"
PROSE, TOOL = "prose", "tool"
TOOL_ROLES = ("tool_input", "tool_output")


def _schema() -> tantivy.Schema:
    builder = tantivy.SchemaBuilder()
    builder.add_text_field(PROSE, tokenizer_name="stemmed")
    # Most bytes are here, and stemming them would double the time; queries try the word's forms.
    builder.add_text_field(TOOL, tokenizer_name="plain")
    builder.add_text_field("tags", tokenizer_name="whitespace", index_option="basic")
    for number in ("id", "minute", "batch"):
        builder.add_integer_field(number, fast=True, indexed=number == "id")
    return builder.build()


SCHEMA = _schema()


def tag(kind: str, value: str) -> str:
    return f"{kind}{digest(value) & 0xFFFFFFFFFFFFFFFF:x}"


def number_range(field: str, low: int | None, high: int | None) -> tantivy.Query:
    return tantivy.Query.range_query(SCHEMA, field, tantivy.FieldType.Integer, low, high)


def message_range(branch: int) -> tantivy.Query:
    low, high = id_range(branch)
    return number_range("id", low << TRAIT_BITS, ((high + 1) << TRAIT_BITS) - 1)


def messages_among(ids: Iterable[int]) -> tantivy.Query:
    marks = [message << TRAIT_BITS | traits for message in ids for traits in range(1 << TRAIT_BITS)]
    return tantivy.Query.term_set_query(SCHEMA, "id", [*marks])


class Index:
    def __init__(self, root: Path | None) -> None:
        """With no root it is in RAM."""
        self.folder = root and private_folder(root) / FOLDER
        if self.folder and not (terms := self.folder / "terms").exists():
            shutil.rmtree(self.folder, ignore_errors=True)
            tantivy.Index(SCHEMA, str(private_folder(terms)))
        self.catalog = Catalog(self.folder and self.folder / "catalog.db")
        self._opening = threading.Lock()
        self._terms: tantivy.Index | None = self._open_terms()
        self._branches: int | None = None

    def _open_terms(self) -> tantivy.Index:
        terms = tantivy.Index.open(str(self.folder / "terms")) if self.folder else tantivy.Index(SCHEMA)
        terms.register_tokenizer("plain", analysis.plain_analyzer())
        terms.register_tokenizer("stemmed", analysis.stemming_analyzer())
        terms.config_reader("manual")
        return terms

    def terms(self) -> tantivy.Index:
        with self._opening:
            self._terms = self._terms or self._open_terms()
            return self._terms

    @property
    def searcher(self) -> tantivy.Searcher:
        return self.terms().searcher()

    def close_until_needed(self) -> bool:
        """While its files are open, tantivy reads one of them twice a second. False if they were not."""
        with self._opening:
            if not (self.folder and self._terms):
                return False
            self._terms = None
        self.catalog.db.drop_cache()
        return True

    def reload(self) -> None:
        self.terms().reload()
        self._branches = None

    def branch_count(self) -> int:
        if self._branches is None:
            self._branches = self.catalog.count_branches()
        return self._branches or 1


def is_damage(error: BaseException) -> bool:
    """Whether a failure of indexing calls for a new index, and not for waiting or for space."""
    if isinstance(error, DiskFullError | OSError) or "LockBusy" in str(error):
        return False
    return not isinstance(error, MmwdError) or "catalog.db" in str(error)


def purged_count(root: Path) -> int:
    """How many erasures have left the index there, without opening its terms."""
    with suppress(MmwdError, OSError):
        catalog = Catalog(root / FOLDER / "catalog.db")
        with closing(catalog.db):
            return catalog.progress().purged
    return 0


def finish_discarding(root: Path) -> None:
    if (root / _TRASH).exists():
        shutil.rmtree(root / _TRASH)


def discard(folder: Path) -> None:
    """Renamed first, so that a crash cannot leave half an index under a good name."""
    finish_discarding(folder.parent)
    if folder.exists():
        folder.rename(folder.with_name(_TRASH))
        finish_discarding(folder.parent)
