"""Passwords that a program takes by position or by a one-letter flag, and those in SQL and .netrc."""

from mmwd.masking.escapes import Span
from mmwd.masking.judging.reading import read_value
from mmwd.masking.judging.values import is_chosen
from mmwd.masking.patterns import EQUALS, LINE_BREAK, QUOTE, SPACE, WORD_START, compiled, none_of, one_of
from mmwd.masking.rule import Rule

_WORD = rf"(?:{none_of('|;&')}|\\*+\"|\\\r?\n|\\{{2,}}+n){{0,512}}+"
_ARGUMENTS = f"(?: {{1,16}}+{_WORD}){{0,24}}? {{0,16}}"
_USER = f"{QUOTE}?{none_of(':')}{{1,128}}+:"
_APOSTROPHE = one_of("'")
_BETWEEN_FIELDS = f"(?:{SPACE}|{LINE_BREAK}){{1,24}}+"


def _password_after(trigger: str, lead: str) -> Rule:
    """`lead` matches from the start of the trigger up to the password."""

    def confirm(line: bytes, start: int) -> list[Span]:
        found = compiled(f"{WORD_START}(?:{lead})(?!-)").match(line, start)
        value = found and read_value(line, found.end(), ends_at=";|")
        return [value.span] if value and is_chosen(value.text) else []

    return Rule("password", trigger, confirm)


def _password_flag(program: str, flag: str) -> Rule:
    return _password_after(f"(?:{program}) ", f"(?:{program})(?= ){_ARGUMENTS} (?:{flag})")


_SQL = "(?:IDENTIFIED (?:WITH [a-z_0-9]+ )?BY|(?:WITH|LOGIN|ENCRYPTED) PASSWORD|identified by|with password) "

COMMAND_RULES = (
    _password_flag("mysql|mysqldump|mysqladmin|mariadb", "-p(?! )"),
    _password_flag("(?:docker|podman|az|oc|registry) login|mongosh|mongodump|mongorestore", "-p "),
    _password_flag("redis-cli", "-a "),
    _password_flag("sqlcmd", "-P "),
    _password_flag("curl", f"(?:-u ?|--(?:proxy-)?user(?: |{EQUALS})){_USER}"),
    _password_after("sshpass -p", "sshpass -p ?"),
    _password_after("-pass(?:in|out)? pass:", "-pass(?:in|out)? pass:"),
    _password_after("requirepass ", f"requirepass (?={QUOTE}|[A-Za-z]*+[^A-Za-z \\\\])"),
    _password_after(_SQL + _APOSTROPHE, f"{_SQL}(?={_APOSTROPHE})"),
    _password_after(
        r"machine [a-z0-9-]+\.[a-z0-9]",
        rf"machine [\w.:-]{{1,128}}+{_BETWEEN_FIELDS}"
        f"(?:login {none_of('')}{{1,128}}+{_BETWEEN_FIELDS})?password ",
    ),
)
