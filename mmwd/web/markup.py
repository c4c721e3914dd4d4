"""Transcript text as HTML. Nothing in it is ever taken for markup, or fetched."""

import difflib
import re
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline
from markupsafe import Markup, escape
from pygments import highlight
from pygments.formatters.html import HtmlFormatter
from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name

MAX_SHOWN_CHARACTERS = 20_000
_MAX_COLOURED_LINE = 400  # Lexers are regular expressions, and some are far from linear in a line's length.
_MAX_COMPARED_LINES = 400
_MAX_CELLS = 10_000
_MAX_NESTING = 20
_TERMINAL_CODES = re.compile(r"\x1b\[[0-9;?]{0,40}[A-Za-z]|\r(?=\n)")
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_DIFF = re.compile(r"^(?:@@ -\d|diff --git |\*\*\* Begin Patch)", re.MULTILINE)
_DIFF_LINES = (("head", ("+++ ", "--- ", "@@", "***", "diff ")), ("added", ("+",)), ("removed", ("-",)))
_ENDING = r"(?:[a-zа-яё]{1,4}(?![a-zа-яё])|[A-ZА-ЯЁ]{1,4}\b)?"  # What stemming may have cut from a needle.
_TAG = re.compile(r"(<[^>]*>)")
_FILE_LINK = re.compile(r"\[([^\[\]\n]{1,200})\]\((?!https?:|mailto:)[^()\s]{1,500}\)", re.IGNORECASE)
_MASK = re.compile(r"\*{6,}")
_FORMATTER = HtmlFormatter(nowrap=True, classprefix="t-")
# Each lexer, and the other names that fences and file extensions give it.
_LEXERS = {
    name: names.split()[0]
    for names in (
        "bash sh shell zsh, python py pyi python3, javascript js mjs cjs, typescript ts, jsx, tsx, json jsonl jsonc, "
        "yaml yml, toml, ini cfg, sql, go golang, rust rs, c h, cpp cc hpp c++, csharp cs, java, kotlin kt, swift, "
        "ruby rb, php, html vue svelte, xml svg, css, scss, docker dockerfile, make makefile, "
        "lua, dart, scala, elixir ex exs, powershell ps1, graphql, protobuf proto, console"
    ).split(",")
    for name in names.split()
}


def plain(text: str) -> str:
    """Without terminal codes, or the characters that make text read in another order than it runs."""
    return _CONTROLS.sub("\ufffd", _TERMINAL_CODES.sub("", text))


def short_project(name: str) -> str:
    """Enough to tell two checkouts or two owners apart."""
    return "/".join(plain(name).split("/")[-2:])


@cache
def _lexer(name: str) -> Lexer:
    return get_lexer_by_name(name, stripnl=False)


def _diff(text: str) -> Markup:
    def kind(line: str) -> str:
        return next((name for name, starts in _DIFF_LINES if line.startswith(starts)), "same")

    return Markup().join(Markup('<span class="{}">{}\n</span>').format(kind(line), line) for line in text.splitlines())


def code(text: str, language: str = "") -> Markup:
    """`language` may be a file's name."""
    text, name = plain(text[:MAX_SHOWN_CHARACTERS]), re.split(r"[./]", language.lower())[-1]
    if name in ("diff", "patch") or _DIFF.search(text):
        return Markup('<pre class="diff" tabindex="0"><code>{}</code></pre>').format(_diff(text))
    is_coloured = name in _LEXERS and max(map(len, text.split("\n"))) <= _MAX_COLOURED_LINE
    inner = Markup(highlight(text, _lexer(_LEXERS[name]), _FORMATTER)) if is_coloured else text
    return Markup('<pre tabindex="0"><code>{}</code></pre>').format(inner)


def change(old: str, new: str) -> Markup:
    before, after = (text[:MAX_SHOWN_CHARACTERS].splitlines() for text in (old, new))
    if len(before) + len(after) > _MAX_COMPARED_LINES:
        lines = [*(f"-{line}" for line in before), *(f"+{line}" for line in after)]
    else:
        lines = list(difflib.unified_diff(before, after, n=_MAX_COMPARED_LINES, lineterm=""))[3:]
    return code("\n".join(lines), "diff")


@lru_cache(8)
def _starts(needles: frozenset[str]) -> re.Pattern[str] | None:
    words = "|".join(map(re.escape, sorted((each for each in needles if len(each) > 1), key=len, reverse=True)))
    return re.compile(rf"((?<![^\W_])(?i:{words}){_ENDING})") if words else None


def marked(text: str, needles: Iterable[str]) -> Markup:
    """With each word that starts with a needle marked."""
    pattern = _starts(frozenset(needles))
    pieces = pattern.split(plain(text)) if pattern else [plain(text)]
    return Markup().join(Markup("<mark>{}</mark>").format(p) if n % 2 else escape(p) for n, p in enumerate(pieces))


def with_marks(html: str, needles: Sequence[str]) -> Markup:
    """The same, for the text between the tags of HTML that this module has made. A plain string is escaped first."""
    if not needles:
        return escape(html)
    pieces = _TAG.split(str(escape(html)))
    return Markup().join(
        Markup(each) if n % 2 else marked(Markup(each).unescape(), needles) for n, each in enumerate(pieces)
    )


class _Markdown(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        """A relative link would lead into these pages."""
        return url.lower().startswith(("http://", "https://", "mailto:"))


def _tame(state: StateCore) -> None:
    for token in state.tokens:
        if style := token.attrs.pop("style", ""):  # The content policy allows no inline style.
            token.attrs["class"] = str(style).removeprefix("text-align:")
        for child in token.children or ():
            if child.type == "link_open":
                child.attrs |= {"rel": "noopener noreferrer", "target": "_blank", "title": child.attrs["href"]}


def _mask(state: StateInline, is_trial: bool) -> bool:
    """The stars that stand for a secret are not emphasis."""
    if found := _MASK.match(state.src, state.pos, state.posMax):
        state.pending += "" if is_trial else found[0]
        state.pos = found.end()
    return bool(found)


def _file_link(state: StateInline, is_trial: bool) -> bool:
    """A link to a file leads nowhere from here, so only its name is shown."""
    if found := _FILE_LINK.match(state.src, state.pos, state.posMax):
        if not is_trial:
            state.push("code_inline", "code", 0).content = found[1].strip("`")
        state.pos = found.end()
    return bool(found)


def _rule(_: object, tokens: Sequence[Any], index: int, *rest: object) -> str:
    return f"<p>{tokens[index].markup}</p>" if _MASK.fullmatch(tokens[index].markup) else "<hr>"


def _fence(_: object, tokens: Sequence[Any], index: int, *rest: object) -> str:
    return str(code(tokens[index].content, next(iter(tokens[index].info.split()), "")))


# A reference would repeat its address at each use, however long it is.
_MARKDOWN = _Markdown("js-default", {"breaks": True, "maxNesting": _MAX_NESTING}).disable(["image", "reference"])
_MARKDOWN.core.ruler.push("tame", _tame)
_MARKDOWN.inline.ruler.before("emphasis", "mask", _mask)
_MARKDOWN.inline.ruler.before("link", "file_link", _file_link)
_MARKDOWN.add_render_rule("hr", _rule)
_MARKDOWN.add_render_rule("fence", _fence)


def markdown(text: str) -> Markup:
    """Shown as it is where the parser would fill in a huge table, or drop what is nested too deep."""
    text = plain(text[:MAX_SHOWN_CHARACTERS])
    lines = text.split("\n")
    if len(lines) * max(line.count("|") for line in lines) <= _MAX_CELLS:
        tokens = _MARKDOWN.parse(text)
        if all(token.level < _MAX_NESTING - 1 for token in tokens):
            return Markup(_MARKDOWN.renderer.render(tokens, _MARKDOWN.options, {}))
    return code(text)
