"""Passwords that a program or a function takes by position or by a one-letter flag, and those in SQL and .netrc."""

from itertools import islice

from mmwd.masking.escapes import Span
from mmwd.masking.judging.reading import line_end, read_value, words_in
from mmwd.masking.judging.values import holds_user_and_password, is_chosen, is_generated, is_like_a_password
from mmwd.masking.patterns import EQUALS, LINE_BREAK, QUOTE, SPACE, UNUSUAL_WORD, WORD_START, compiled, none_of, one_of
from mmwd.masking.rule import Rule

_WORD = rf"(?:{none_of('|;&')}|\\*+\"|\\\r?\n|\\{{2,}}+n){{0,512}}+"
_ARGUMENTS = f"(?: {{1,16}}+{_WORD}){{0,24}}? {{0,16}}"
_MOST_ARGUMENTS = 10
_APOSTROPHE = one_of("'")
_BETWEEN_FIELDS = f"(?:{SPACE}|{LINE_BREAK}){{1,24}}+"
_SQL = f"IDENTIFIED (?:WITH [a-z_0-9]+ )?BY (?!PASSWORD|RANDOM|VALUES)|identified by (?={_APOSTROPHE})"
# One of the arguments is a secret, and its looks tell which.
_TAKES_A_SECRET = (
    r"(?:cargo|wandb|vault|bao|ngrok|doctl|hf auth|fly auth) login |htpasswd -|rabbitmqctl (?:add_user|change_password)"
    r"|ConvertTo-SecureString |net user? |"
    r"snmp-server community |mc alias set |mysqladmin |wpa_passphrase |secrets? (?:set|put|create) "
    r"|add-generic-password |add-authtoken |mkpasswd |openssl passwd |> AUTH "
)
_READS_A_SECRET = (
    r"sudo -k?S|--password-stdin|--with-token|--passphrase-fd|chpasswd|passwd|secrets? (?:set|put|create|versions)"
    r"|kinit|cryptsetup|env add"
)
_USER_THEN_PASSWORD = r"""-[uU][ '",\\]+[\w.@-]+[ '",\\]+-[pP]"""
_ECHOED = f"(?:echo(?: -[ne]+)?|printf(?: {QUOTE}%s[\\\\n]*{QUOTE})?) "
_SKIPPED = rf"(?:\{{[^{{}}]{{0,200}}+\}}, ?|key{EQUALS})?"  # An object, or the keyword before an argument.
_HASHES = r"bcrypt\.hash|hashSync|hashpw|password_hash|make_password"
_CALL = (
    r"(?:(?i:login|log_in|sign_?in|authenticate|auth|credentials?|connect|connection|bind_s|simple_bind|hmac)"
    r"|PDO|__construct|mysqli|Fernet|FTP|WiFi\.begin|jwt\.(?:sign|verify|encode|decode)|hmac\.new|Authentication"
    rf"|Client|Bot|Sequelize|create_(?:super)?user|KeyFor|KeySpec|cookieParser|btoa|{_HASHES}|auth ?= ?)\("
)


def _password_after(trigger: str, lead: str) -> Rule:
    """`lead` matches from the start of the trigger up to the password."""

    def confirm(line: bytes, start: int) -> list[Span]:
        found = compiled(f"{WORD_START}(?:{lead})(?!-)").match(line, start)
        value = found and read_value(line, found.end(), ends_at=";|")
        return [value.span] if value and is_chosen(value.text) else []

    return Rule("password", trigger, confirm)


def _password_flag(program: str, flag: str) -> Rule:
    return _password_after(f"(?:{program}) ", f"(?:{program})(?= ){_ARGUMENTS} (?:{flag})")


def _user(separator: str) -> str:
    return f"{QUOTE}?{none_of(separator)}{{1,128}}+{separator}"


def _is_secret(text: str) -> bool:
    return is_like_a_password(text) or (is_generated(text) and "." not in text)


def _last_argument(line: bytes, start: int) -> list[Span]:
    """The user's name or the secret's comes first, and may look much the same."""
    command = compiled(_TAKES_A_SECRET).match(line, start)
    spans: list[Span] = []
    words = words_in(line, command.end(), line_end(line, command.end(), 320)) if command else ()
    for word in islice(words, _MOST_ARGUMENTS):
        if word.whole in ("&&", "||", "|", ">", "#"):
            break
        if "***" in word.whole:
            return []
        if _is_secret(word.text) and not compiled(r"-|\w++(?:=|\\++u003[dD]).").match(line, *word.span):
            spans = [word.span]
    return spans


def _after_user(line: bytes, start: int) -> list[Span]:
    """`-u bob -p VALUE`, for any program. Some take a port or a path so, hence the value must be convincing."""
    flags = compiled(_USER_THEN_PASSWORD).match(line, start)
    word = flags and next(words_in(line, flags.end(), line_end(line, flags.end(), 320)), None)
    return [word.span] if word and _is_secret(word.text) else []


def _piped(line: bytes, start: int) -> list[Span]:
    """`echo VALUE | sudo -S`."""
    echo = compiled(_ECHOED).match(line, start)
    value = echo and read_value(line, echo.end())
    pipe = value and compiled(rf"{QUOTE}? ?\| ?[\w .:/=-]{{0,120}}?(?:{_READS_A_SECRET})").match(line, value.span[1])
    if not value or not pipe or not is_chosen(value.text):
        return []
    user = compiled(r"[\w.-]++:").match(line, *value.span) if pipe[0].endswith(b"chpasswd") else None
    return [(user.end(), value.span[1]) if user else value.span]


def _call_argument(line: bytes, start: int) -> list[Span]:
    """`login("bob", "VALUE")`: a string by position, which comes after the user's name unless it is a key."""
    call = compiled(_CALL).match(line, start)
    position = call.end() if call else len(line)
    for number in range(5):
        lead = compiled(rf"(?:{SPACE}|{LINE_BREAK}){{0,40}}+{_SKIPPED}").match(line, position)
        value = lead and read_value(line, lead.end(), ends_at=",()")
        if not lead or (value and "***" in value.text):
            break
        if value and value.is_quoted and (holds_user_and_password(value.text) or _is_secret(value.text)):
            may_be_first = compiled(_HASHES).match(line, start) or is_generated(value.text) or ":" in value.text
            if number or may_be_first:
                return [value.span]
        if not (comma := compiled(f"{QUOTE}{{0,2}},").match(line, value.span[1] if value else lead.end())):
            break
        position = comma.end()
    return []


COMMAND_RULES = (
    _password_flag("mysql|mysqldump|mysqladmin|mariadb|mariadb-dump|7z|7za|unrar|rar", "-p(?! )"),
    _password_flag("(?:docker|podman|az|oc|registry|cf) login|mongo|mongosh|mongodump|mongorestore", "-p "),
    _password_flag("redis-cli|valkey-cli", "-a "),
    _password_flag("sqlcmd|bcp|mosquitto_sub|mosquitto_pub|ipmitool", "-P "),
    _password_after("(?:un)?zip (?:-[a-z]+ )?-P ", "(?:un)?zip (?:-[a-z]+ )?-P "),
    _password_flag("xfreerdp", r"\\*+/p:"),
    _password_after("sudo -S ", f"sudo -S(?= ){_ARGUMENTS} {one_of('<')}{{3}}+ ?"),
    _password_after("http -a |https -a ", f"https? -a {_user(':')}"),
    _password_flag("ldapsearch|ldapadd|ldapmodify|ldapwhoami", "-w "),
    _password_flag("curl", f"(?:-u ?|--(?:proxy-)?user(?: |{EQUALS})){_user(':')}"),
    _password_flag("smbclient|rpcclient", f"-U ?{_user('%')}"),
    _password_flag("ssh-keygen", "-[NP] "),
    _password_flag("openssl enc|nuget push", "-k "),
    _password_flag("unlock-keychain", "-p "),
    _password_flag("snmpwalk|snmpget", "-[AX] "),
    _password_flag("lftp", f"-u {_user(',')}"),
    _password_after("sqlplus ", rf"sqlplus (?:-\w )?\w++\\*+/(?={none_of('@')}++@)"),
    _password_after("sshpass -p", "sshpass -p ?"),
    _password_after("-pass(?:in|out|word)? pass:", "-pass(?:in|out|word)? pass:"),
    _password_after("requirepass |masterauth ", f"(?:requirepass|masterauth) (?={QUOTE}|[A-Za-z]*+[^A-Za-z \\\\])"),
    _password_after("IDENTIFIED |identified by ", _SQL),
    _password_after(
        r"machine [a-z0-9-]+\.[a-z0-9]",
        rf"machine [\w.:-]{{1,128}}+{_BETWEEN_FIELDS}"
        f"(?:login {none_of('')}{{1,128}}+{_BETWEEN_FIELDS})?password ",
    ),
    Rule("password", _USER_THEN_PASSWORD, _after_user),
    Rule("password", _TAKES_A_SECRET, _last_argument),
    Rule("password", rf"(?:echo|printf) [^\n|]*\| ?[\w .:/=-]*(?:{_READS_A_SECRET})", _piped, "echo |printf ", 400),
    Rule(
        "password", rf"""{_CALL}(?:[^()]*,[\s\\n]*|key=)?b?\\*["']{UNUSUAL_WORD}""", _call_argument, _CALL.lower(), 400
    ),
)
