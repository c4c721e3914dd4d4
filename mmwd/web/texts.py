"""The pages' words, numbers and times, in English and Russian."""

import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, tzinfo
from pathlib import Path
from urllib.parse import urlsplit

LANGUAGES = ("en", "ru")
Catalog = dict[str, dict[str, str]]


def load_catalog(files: Iterable[Path]) -> Catalog:
    return {name: text for file in files for name, text in tomllib.loads(file.read_text("utf-8")).items()}


def default_language(wanted: str, endpoint: str) -> str:
    """`wanted` is MMW_LANG, which may be written as a locale."""
    if (code := wanted.strip().lower()[:2]) in LANGUAGES:
        return code
    return "ru" if (urlsplit(endpoint).hostname or "").rstrip(".").endswith(".ru") else "en"


@dataclass(frozen=True)
class Texts:
    catalog: Catalog
    language: str
    zone: tzinfo | None = None

    def __call__(self, name: str, **values: object) -> str:
        return self.catalog[name][self.language].format(**values)

    def number(self, value: float, decimals: int = 0) -> str:
        text = f"{value:,.{decimals}f}"
        return text.replace(",", "\u00a0").replace(".", ",") if self.language == "ru" else text

    def count(self, name: str, count: int) -> str:
        """Such a text has its plural forms between bars: two in English, three in Russian."""
        form = int(count != 1)
        if self.language == "ru":
            last = 0 if 11 <= count % 100 <= 14 else count % 10
            form = 0 if last == 1 else 1 if 2 <= last <= 4 else 2
        return self(name, count=self.number(count)).split("|")[form]

    def size(self, count: int) -> str:
        power = sum(count >= 999.5 * 1000**step for step in range(3))
        value = count / 1000**power
        return self("size", count=self.number(value, int(power > 0 and value < 100))).split("|")[power]

    def time(self, iso: str, form: str = "form_time") -> str:
        return datetime.fromisoformat(iso).astimezone(self.zone).strftime(self(form))
