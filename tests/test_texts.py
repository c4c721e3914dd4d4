"""Messages for people come in English and Russian."""

import ast
import json
import re
import string
import tomllib
from pathlib import Path

import click
import pytest

from mmwd import texts
from tests.rig import messages
from tests.rig.hub import Hub

# What these write is for models or programs. The adapters quote what their clients write.
ENGLISH_PLACES = ("hub/", "mcp/tools.py", "mcp/render", "mcp/brief.py", "clients/", "handoff/", "hooks/")
FOR_MODELS = ("Whether the memory is up to date",)
FOR_OPERATORS = ("hub/db/backup.py", "hub/accounts/export_delete.py", "hub/options.py")
MATCHED_BY_PROGRAMS = (
    *("MMW_API_KEY is not set", "MMW server unreachable: ", "MMW rejected the API key", "ServerError: {status}"),
    *("[MMW Notice]: ", "has no active subscription", "read-only during the grace period", "account is suspended"),
    "Consent must be given by a person in an interactive terminal",
    "No Claude Code or Codex sessions found on this computer",
    "Local consent removed; server not notified",
    *("fs.inotify.max_user_watches", "fs.inotify.max_user_instances"),
)
CLICK_WORDS = tomllib.loads((texts.RUSSIAN / "click.toml").read_text())
COMMANDS = {
    " ".join(path): command
    for name, program in messages.PROGRAMS.items()
    for path, command in messages.commands(program, name)
}


def placeholders(template):
    return {(name, conversion) for _, name, _, conversion in string.Formatter().parse(template) if name is not None}


def is_russian(text):
    return bool(re.search("[а-яё]", text, re.IGNORECASE))


def test_the_catalog_has_every_template_and_no_other():
    used, known = set(messages.templates()), texts.russian().keys() - CLICK_WORDS.keys()
    assert sorted(used - known) == [], "add these to mmwd/russian/"
    assert sorted(known - used) == []


def test_a_russian_text_keeps_placeholders_plural_forms_and_what_programs_match():
    on_pages = tomllib.loads((texts.RUSSIAN / "pages.toml").read_text())
    for english, russian in texts.russian().items():
        if english in CLICK_WORDS:
            assert placeholders(russian) <= placeholders(english), english
        else:
            assert placeholders(russian) == placeholders(english), english
        is_for_programs = english not in on_pages
        assert russian.count("|") == 2 * english.count("|"), english
        assert [
            part for part in MATCHED_BY_PROGRAMS if part in english and is_for_programs and part not in russian
        ] == []
    assert [part for part in MATCHED_BY_PROGRAMS if not any(part in each for each in texts.russian())] == []


def test_each_call_gives_the_values_that_its_template_names():
    calls = [call for tree in messages.sources().values() for call in messages.marked(tree) if call.keywords]
    for call in calls:
        assert {name for name, _ in placeholders(call.args[0].value)} == {each.arg for each in call.keywords}
    assert calls


def test_click_still_says_the_words_that_are_translated():
    trees = [ast.parse(path.read_text()) for path in Path(click.__file__).parent.glob("*.py")]
    said = {node.value for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Constant)}
    assert sorted(CLICK_WORDS.keys() - said) == []


def test_nothing_is_raised_or_printed_in_english_alone():
    helped = set(messages.help_texts(messages.PROGRAMS["mmwctl"]))
    forgotten = [
        (name, text)
        for name, tree in messages.sources().items()
        if name in FOR_OPERATORS or not name.startswith(ENGLISH_PLACES)
        for text in messages.unmarked(tree)
        if text not in helped and not text.startswith(FOR_MODELS)
    ]
    assert forgotten == []


@pytest.mark.parametrize("source", ['say("Done")', 'raise UsageError(f"no {x}")', 'cause = f"It is {x}."'])
def test_a_forgotten_message_is_noticed(source):
    assert len(list(messages.unmarked(ast.parse(source)))) == 1


def test_numbers_take_their_plural_forms(monkeypatch):
    monkeypatch.setenv("MMW_LANG", "ru")
    said = [texts.plural("file|files", count) for count in (0, 1, 2, 5, 11, 21, 112, 1024)]
    assert ", ".join(said) == "0 файлов, 1 файл, 2 файла, 5 файлов, 11 файлов, 21 файл, 112 файлов, 1\u00a0024 файла"
    assert texts.size(1_250_000_001) == "1,3 ГБ"
    monkeypatch.setenv("MMW_LANG", "en")
    assert [texts.plural("file|files", count) for count in (1, 1024)] == ["1 file", "1,024 files"]


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_with_arguments_has_examples_and_they_name_real_options(name):
    command = COMMANDS[name]
    examples = re.findall(rf"{name}\b.*?(?=  |\)\"|$)", command.help.partition("\b")[2], re.MULTILINE)
    assert examples or not any(isinstance(each, click.Argument) for each in command.params)
    if not isinstance(command, click.Group):
        known = {flag for each in command.params for flag in (*each.opts, *each.secondary_opts)}
        given = {word for line in examples for word in line.split(" -- ")[0].split() if word.startswith("-")}
        assert given <= known


def test_commands_speak_russian_when_asked(machine):
    machine.env["MMW_LANG"] = "ru"
    assert re.fullmatch(r"Заметка n-\w+ сохранена\.\n", machine.ctl("remember", "we use postgres").stdout)
    assert "Демон      в норме" in machine.ctl("sync").stdout
    assert machine.status()["health"] == "ok"
    assert machine.ctl("verify").stdout == "Проверено: 0 файлов, 0 Б; 0 ошибок.\n"
    assert "пробный запуск" in machine.ctl("install", "--dry-run", "--no-service", "--client", "cursor").stdout
    assert "Демон отвечает" in machine.ctl("doctor", code=None).stdout
    assert "Ошибка: Не указан аргумент 'ID'" in machine.ctl("show", code=2).stderr
    refusal = machine.ctl("consent", code=1).stderr
    assert refusal.startswith("Consent must be given by a person in an interactive terminal. Согласие")
    helped = machine.ctl("restore", "--help").stdout
    assert all(part in helped for part in ("Вызов:", "Параметры:", "Вывести JSON", "shop    в другой рабочей копии"))
    assert "Запустить хаб" in machine.run("mmw-hub", "--help").stdout
    assert "Больше он показан не будет" in machine.run("mmw-hub", "key", "add", "me").stderr


def test_an_endpoint_under_ru_chooses_russian(machine):
    """Neither command uses the network."""
    refusal = machine.run("mmw-agent", MMW_ENDPOINT="https://hub.example.ru").stderr
    assert refusal.startswith("MMW_API_KEY is not set. Ключ не задан")
    assert not is_russian(machine.run("mmw-agent", MMW_ENDPOINT="https://hub.example.ru", MMW_LANG="en").stderr)

    machine.state.mkdir()
    link = {"endpoint": {"url": "https://hub.example.ru/mcp", "key": "k"}, "account": "1", "account_name": "me"}
    (machine.state / "link.json").write_text(json.dumps(link))
    assert "Демон не запущен" in machine.ctl("stop", code=3).stderr
    for other in ("https://ru.example.com", "http://["):
        assert "The daemon is not running" in machine.ctl("stop", code=3, MMW_ENDPOINT=other).stderr
    (machine.state / "link.json").write_text("[")
    assert "The daemon is not running" in machine.ctl("stop", code=3).stderr


def test_one_daemon_answers_each_caller_in_its_language(machine):
    with machine.shim(MMW_LANG="ru") as russian, machine.shim() as english:
        assert "There is no session" in english.call("read", id="abcdef12", is_error=True)
        assert "В этом проекте нет сессии" in russian.call("read", id="abcdef12", is_error=True)
        assert russian.tools() == english.tools()
        assert russian.call("remember", content="we use postgres").startswith("Saved note")
        assert "There is no session" in machine.ctl("show", "abcdef12", code=1).stderr
        assert "Сессии 'abcdef12' нет" in machine.ctl("show", "abcdef12", code=1, MMW_LANG="ru").stderr


def test_a_daemon_keeps_its_standing_problems_in_the_language_of_whoever_started_it(machine):
    broken = machine.home / ".gemini/tmp/shop/chats/session-2026-05-04T10-00-7c5e3012.json"
    broken.parent.mkdir(parents=True)
    broken.write_text("{")
    assert "неполная сессия" in machine.sync(MMW_LANG="ru")["unread"]["files"][str(broken)]


def test_a_notice_from_the_hub_is_followed_by_its_russian(machine, hub):
    machine.login(hub)
    hub.set("--subscription", "grace")
    said = machine.ctl("status", code=None, MMW_LANG="ru").stdout
    assert "[MMW Notice]: This account is read-only during the grace period. В льготный период" in said


def test_a_hub_started_in_russian_answers_in_english(tmp_path, cleanup):
    hub = cleanup.enter_context(Hub(tmp_path / "hub"))
    hub.machine.env["MMW_LANG"] = "ru"
    assert "There is no session" in hub.start().client().text("read", id="abcdef12")
