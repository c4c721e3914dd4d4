"""The pages' words, numbers and times, in English and Russian."""

import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, tzinfo
from pathlib import Path

from mmwd.texts import number, plural_form

Catalog = dict[str, dict[str, str]]


def load_catalog(files: Iterable[Path]) -> Catalog:
    return {name: text for file in files for name, text in tomllib.loads(file.read_text("utf-8")).items()}


@dataclass(frozen=True)
class Texts:
    catalog: Catalog
    language: str
    zone: tzinfo | None = None

    def __call__(self, name: str, **values: object) -> str:
        return self.catalog[name][self.language].format(**values)

    def number(self, value: float, decimals: int = 0) -> str:
        return number(value, decimals, spoken=self.language)

    def count(self, name: str, count: int) -> str:
        """Such a text has its plural forms between bars: two in English, three in Russian."""
        return self(name, count=self.number(count)).split("|")[plural_form(count, self.language)]

    def size(self, count: int) -> str:
        power = sum(count >= 999.5 * 1000**step for step in range(3))
        value = count / 1000**power
        return self("size", count=self.number(value, int(power > 0 and value < 100))).split("|")[power]

    def time(self, iso: str, form: str = "form_time") -> str:
        return datetime.fromisoformat(iso).astimezone(self.zone).strftime(self(form))
