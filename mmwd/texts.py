"""Messages for people, in English and Russian. The English template is the key to the Russian one."""

import functools
import json
import os
from collections.abc import Mapping
from contextvars import ContextVar
from pathlib import Path
from urllib.parse import urlsplit

from mmwd.launch.folders import state_folder

LANGUAGES = ("en", "ru")
RUSSIAN = Path(__file__).with_name("russian")
_spoken: ContextVar[str] = ContextVar("language", default="")


def default_language(wanted: str, endpoint: str) -> str:
    """`wanted` is MMW_LANG, which may be written as a locale."""
    if (code := wanted.strip().lower()[:2]) in LANGUAGES:
        return code
    try:
        return "ru" if (urlsplit(endpoint.strip()).hostname or "").rstrip(".").endswith(".ru") else "en"
    except ValueError:
        return "en"


def _stored_endpoint() -> str:
    try:
        return str(json.loads(Path(state_folder(), "link.json").read_bytes())["endpoint"]["url"])
    except (OSError, ValueError, LookupError, TypeError, RecursionError):  # Whoever needs the link reports this.
        return ""


def _language_of(variables: Mapping[str, str]) -> str:
    endpoint = variables.get("MMW_ENDPOINT", "").strip() or _stored_endpoint()
    return default_language(variables.get("MMW_LANG", ""), endpoint)


def speak_to(variables: Mapping[str, str]) -> None:
    """Choose the language of this task, and of those that it starts, by a caller's variables."""
    _spoken.set(_language_of(variables))


def language() -> str:
    return _spoken.get() or _language_of(os.environ)


@functools.cache
def russian() -> dict[str, str]:
    import tomllib

    files = sorted(RUSSIAN.glob("*.toml"))
    return {english: text for file in files for english, text in tomllib.loads(file.read_text("utf-8")).items()}


def in_every_language(template: str) -> list[str]:
    return [template, russian()[template]]


def tr(template: str, /, **values: object) -> str:
    """With no values the text is taken as it is, braces and all. One with no Russian stays English."""
    text = russian().get(template, template) if language() == "ru" else template
    return text.format(**values) if values else text


def translatable(template: str) -> str:
    """Marks a text that is kept in English, and given to `tr` when it is shown."""
    return template


def number(value: float, decimals: int = 0) -> str:
    text = f"{value:,.{decimals}f}"
    return text.replace(",", "\u00a0").replace(".", ",") if language() == "ru" else text


_UNITS = (translatable("bytes"), translatable("KB"), translatable("MB"), translatable("GB"))


def size(count: float) -> str:
    for unit in _UNITS:
        if count < 999.5 or unit == "GB":
            break
        count /= 1000
    return f"{number(count, 0 if unit == 'bytes' or count >= 100 else 1)} {tr(unit)}"


def _plural_form(count: int) -> int:
    """Which of English's two forms, or of Russian's three, goes with a number."""
    if language() != "ru":
        return int(count != 1)
    last = 0 if 11 <= count % 100 <= 14 else count % 10
    return 0 if last == 1 else 1 if 2 <= last <= 4 else 2


def plural(forms: str, count: int) -> str:
    """`forms` is like "file|files"."""
    return f"{number(count)} {tr(forms).split('|')[_plural_form(count)]}"
