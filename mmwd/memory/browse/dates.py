"""Date words in a query, such as "last week" or "in May 2026", read in the local time zone."""

import re
from collections.abc import Callable
from datetime import date, datetime, timedelta
from typing import NamedTuple

from mmwd import clock
from mmwd.errors import UsageError
from mmwd.texts import tr

_MONTHS = (
    "jan(?:uary)?|январ[ьяе]", "feb(?:ruary)?|феврал[ьяе]", "mar(?:ch)?|март[ае]?", "apr(?:il)?|апрел[ьяе]",
    "may|ма[йяе]", "june?|июн[ьяе]", "july?|июл[ьяе]", "aug(?:ust)?|август[ае]?",
    "sep(?:t|tember)?|сентябр[ьяе]", "oct(?:ober)?|октябр[ьяе]", "nov(?:ember)?|ноябр[ьяе]",
    "dec(?:ember)?|декабр[ьяе]",
)  # fmt: skip
_WEEKDAYS = """
    monday tuesday wednesday thursday friday saturday sunday
    понедельник вторник среду четверг пятницу субботу воскресенье
""".split()
_UNIT_DAYS = {"d": 1, "д": 1, "w": 7, "н": 7, "m": 30, "м": 30, "y": 365, "г": 365, "л": 365}
_NUMBERS = """
    a|one|один|одну two|два|две three|три four|четыре five|пять six|шесть seven|семь eight|восемь nine|девять
    ten|десять eleven twelve
""".split()
_VAGUE = {"few": 3, "several": 3, "несколько": 3, "couple of": 2, "couple": 2, "пару": 2}
_COUNTS = {word: count for count, words in enumerate(_NUMBERS, 1) for word in words.split("|")} | _VAGUE
_DAYS_BACK = {
    "today": 0, "this morning": 0, "сегодня": 0, "yesterday": 1, "last night": 1, "вчера": 1,
    "day before yesterday": 2, "позавчера": 2,
}  # fmt: skip
_MONTH = f"(?P<month>{'|'.join(_MONTHS)})"
_DAY = r"(?P<day>[0-3]?\d)(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_COUNT = rf"(?P<count>\d{{1,3}}|{'|'.join(_COUNTS)})"
_UNIT = r"(?P<unit>days?|weeks?|months?|years?|дн[яей]{1,2}|день|недел[еиюь]|месяц[аеов]{0,2}|год[ау]?|лет)"
_ONE_UNIT = "day|week|month|year|день|неделю|месяц|год"
_OPEN_ENDS = ("since", "after", "before", "после", "до")
_AFTER_OPEN_END = "|".join(rf"(?<=\b{word} )" for word in _OPEN_ENDS)
_OPEN_END = re.compile(rf"(?<!day )(?<!week )(?<!end )(?<!month )\b({'|'.join(_OPEN_ENDS)}) \Z", re.IGNORECASE)
_EARLIEST = date(1970, 1, 2)

Days = tuple[date, date]  # The first day, and the day after the last.


class Period(NamedTuple):
    start: int
    end: int


def _calendar(found: dict[str, str], today: date) -> Days:
    name, day = found.get("month"), found.get("day")
    if not name:
        return date(int(found["year"]), 1, 1), date(int(found["year"]) + 1, 1, 1)
    month = int(name) if name.isdigit() else next(n for n, m in enumerate(_MONTHS, 1) if re.fullmatch(m, name))
    year = int(found.get("year") or today.year - ((month, int(day or 1)) > (today.month, today.day)))
    first = date(year, month, int(day or 1))
    return first, first + timedelta(1) if day else (first + timedelta(31)).replace(day=1)


def _named_day(found: dict[str, str], today: date) -> Days:
    name = found["name"]
    back = _DAYS_BACK[name] if name in _DAYS_BACK else (today.weekday() - _WEEKDAYS.index(name)) % 7 or 7
    return today - timedelta(back), today - timedelta(back - 1)


def _weekend(_: dict[str, str], today: date) -> Days:
    monday = _start_of(7, today)
    return monday - timedelta(2), monday


def _amount(found: dict[str, str]) -> tuple[int, int]:
    count = found.get("count") or "1"
    return _COUNTS.get(count) or int(count), _UNIT_DAYS[found["unit"][0]]


def _ago(found: dict[str, str], today: date) -> Days:
    count, unit = _amount(found)
    slack = unit // 2 + (found.get("count") in _VAGUE) * 2 * unit
    return today - timedelta(count * unit + slack), today - timedelta(count * unit - slack - 1)


def _past(found: dict[str, str], today: date) -> Days:
    count, unit = _amount(found)
    return today - timedelta(count * unit), today + timedelta(1)


def _start_of(unit: int, day: date) -> date:
    return {1: day, 7: day - timedelta(day.weekday()), 30: day.replace(day=1), 365: date(day.year, 1, 1)}[unit]


def _this(found: dict[str, str], today: date) -> Days:
    return _start_of(_amount(found)[1], today), today + timedelta(1)


def _last(found: dict[str, str], today: date) -> Days:
    """People mean either the calendar's last week or some days ago, so both count."""
    unit = _amount(found)[1]
    this = _start_of(unit, today)
    return _start_of(unit, this - timedelta(1)), max(this, today - timedelta(unit // 3))


_FORMS: list[tuple[str, Callable[[dict[str, str], date], Days]]] = [
    (rf"{_YEAR}-(?P<month>\d\d)-(?P<day>\d\d)", _calendar),
    (rf"{_DAY} (?:of )?{_MONTH}(?:,? {_YEAR})?", _calendar),
    (rf"{_MONTH} {_DAY}(?:,? {_YEAR})?", _calendar),
    (rf"{_MONTH},? (?:of )?{_YEAR}", _calendar),
    (rf"(?:(?:in|during|last|early|late|of|в) |{_AFTER_OPEN_END}){_MONTH}", _calendar),
    (rf"(?:(?:in|during|of|в) |{_AFTER_OPEN_END}){_YEAR}", _calendar),
    (rf"(?P<name>{'|'.join(_DAYS_BACK)})", _named_day),
    (rf"(?:(?:on|last|во?|в прошл\w\w) |{_AFTER_OPEN_END})(?P<name>{'|'.join(_WEEKDAYS)})", _named_day),
    (r"(?:last|over the) weekend|на выходных", _weekend),
    (rf"(?:{_COUNT} |(?=(?:{_ONE_UNIT}) )){_UNIT} (?:ago|назад)", _ago),
    (rf"(?:past|(?:last|последние)(?= {_COUNT.replace('P<count>', ':')} )) (?:{_COUNT} )?{_UNIT}", _past),
    (rf"(?:this|этой|этом) {_UNIT}", _this),
    (rf"(?:last|прошлой|прошлом) {_UNIT}", _last),
]
_PATTERNS = [(re.compile(rf"(?<![\w/.-])(?:{form})(?![\w/(-])", re.IGNORECASE), read) for form, read in _FORMS]


def _midnight(day: date) -> int:
    return int(datetime(day.year, day.month, day.day).timestamp() * 1000)


def _find_period(text: str, today: date) -> tuple[Period, str, str] | None:
    """With the text before its words, and after them."""
    for pattern, read in _PATTERNS:
        if match := pattern.search(text):
            found = {name: value.lower() for name, value in match.groupdict().items() if value}
            try:
                first, after = read(found, today)
                return Period(_midnight(first), _midnight(after)), text[: match.start()], text[match.end() :]
            except (ValueError, OverflowError, KeyError, StopIteration):  # Such as 31 February.
                continue
    return None


def _opened(period: Period, word: str, today: date) -> Period:
    if word in ("before", "до"):
        return Period(_midnight(_EARLIEST), period.start)
    return Period(period.start if word == "since" else period.end, _midnight(today + timedelta(1)))


def split_period(text: str, today: date | None = None) -> tuple[Period | None, str]:
    """The period that a text names, and the text without those words."""
    today = today or date.today()
    if not (found := _find_period(text, today)):
        return None, text
    period, head, tail = found
    if word := _OPEN_END.search(head):  # "Before May" has no start, but "the week before May" is near it.
        period, head = _opened(period, word[1].lower(), today), head[: word.start()]
    return period, f"{head} {tail}"


def parse_bound(text: str, option: str) -> Period:
    """The value of a filter: a day or date words cover their whole span; a time is one moment."""
    text = text.strip()
    if short := re.fullmatch(r"(\d{1,4})([hdw])", text.lower()):
        moment = clock.now() - int(short[1]) * {"h": 1, "d": 24, "w": 168}[short[2]] * 3_600_000
        return Period(moment, moment)
    match _find_period(text, date.today()):
        case (period, "", ""):
            return period
    if moment := clock.from_iso(text):
        return Period(moment, moment)
    raise UsageError(
        tr(
            "{option} is not a date: {text!r}. Write it like 2026-05-23, 7d or yesterday.",
            option=option,
            text=text[:60],
        )
    )
