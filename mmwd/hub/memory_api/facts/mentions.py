"""Dates that a sentence mentions, resolved against the day on which it was said.

Patterns find the phrases and dateparser reads them: its own search takes too many plain words for dates.
"""

import calendar
import re
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from functools import lru_cache
from typing import NamedTuple

_MONTH = (
    r"jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?"
    r"|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
_RU_MONTH = r"(?:январ|феврал|март|апрел|ма|июн|июл|август|сентябр|октябр|ноябр|декабр)"
_WEEKDAY = r"(?:mon|tues|wednes|thurs|fri|satur|sun)day|понедельник|вторник|среду|четверг|пятницу|субботу|воскресенье"
_DAY, _YEAR = r"[0-3]?\d(?:st|nd|rd|th)?", r"(?:19|20)\d\d"
_VAGUE = {"a few": "3", "few": "3", "several": "3", "a couple of": "2", "a couple": "2", "couple of": "2"}
_COUNT = rf"\d{{1,3}}|{'|'.join(_VAGUE)}|an?|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve"
_UNIT = r"(?:day|week|month|year)s?"
_RU_SPAN = r"(?:(?:\d{1,3}|два|две|три|четыре|пять) )?(?:день|дня|дней|недел[юиь]|месяц(?:а|ев)?|года?|лет)"
_SIDE = r"last|this past|the past|this coming|this|next"
_SAME_AS = {"last night": "yesterday", "tonight": "today", "the other day": "a few days ago"}
_SEASONS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}
_FORMS = {
    "plain": rf"{_YEAR}-\d\d-\d\d|(?:the )?day (?:before yesterday|after tomorrow)|yesterday|today|tomorrow"
    rf"|{'|'.join(_SAME_AS)}|this (?:morning|afternoon|evening)|(?:{_COUNT}) {_UNIT} (?:ago|back)"
    rf"|in (?:{_COUNT}) {_UNIT}|(?:last|this|next) (?:week|month|year)"
    rf"|(?:поза)?вчера|сегодня|(?:после)?завтра|{_RU_SPAN} назад|через {_RU_SPAN}"
    r"|(?:на|в) (?:прошло[йм]|это[йм]|следующе[йм]) (?:неделе|месяце|году)",
    "lasting": rf"(?:for|been) (?:about |over |almost |around |nearly )?(?:{_COUNT}) (?:month|year)s?",
    "calendar": rf"{_DAY} (?:of )?(?:{_MONTH}|{_RU_MONTH}[ая])(?:,? {_YEAR})?|(?:{_MONTH}) {_DAY}(?:,? {_YEAR})?"
    rf"|(?:(?:in|since|of) )?(?:{_MONTH}),? {_YEAR}|(?:in|since|{_SIDE}) (?:{_MONTH})|(?:in|since|around|of|в) {_YEAR}"
    rf"|в {_RU_MONTH}е(?: {_YEAR})?",
    "weekend": rf"(?:{_SIDE}|over the) weekend|(?:{_COUNT}) weekends ago",
    "weekday": rf"(?:{_SIDE}|on|во?(?: прошл\w\w| следующ\w\w)?) (?:{_WEEKDAY})"
    r"|(?:last|next) (?:mon|tues?|wed|thurs?|fri|sat)",
    "season": rf"(?:{_SIDE}) (?:{'|'.join(_SEASONS)})",
}
_PHRASE = re.compile(
    rf"(?<![\w/.-])(?:{'|'.join(f'(?P<{name}>{form})' for name, form in _FORMS.items())})(?![\w/%-]|[.,:]\d)", re.I
)
_AHEAD = re.compile(r"\b(?:will|'ll|going to|gonna|plan(?:s|ning)?|can't wait|upcoming|due|буд[уе]\w*)\b", re.I)
_BEHIND = re.compile(r"\b(?:\w{3,}ed|was|were|had|went|got|took|did)\b", re.I)
_LEADING = re.compile(rf"\A(?:(?:{_SIDE}|in|since|around|of|on|во?|прошл\w\w|следующ\w\w) )+")
_PERFECT = re.compile(r"(?:\bha(?:ve|s)|'ve|'s)\b", re.I)


class Span(NamedTuple):
    first: date
    last: date

    def __str__(self) -> str:
        first, last = self
        if first == last:
            return f"{first.day} {first:%B %Y}"
        if self == _around(first, "month"):
            return f"{first:%B %Y}"
        return str(first.year) if self == _around(first, "year") else f"{Span(first, first)} to {Span(last, last)}"


class Mention(NamedTuple):
    end: int  # Where its words end in the sentence.
    span: Span


def _around(day: date, unit: str) -> Span:
    match unit:
        case "year":
            return Span(date(day.year, 1, 1), date(day.year, 12, 31))
        case "month":
            return Span(day.replace(day=1), day.replace(day=calendar.monthrange(day.year, day.month)[1]))
        case "week":
            return Span(day - timedelta(day.weekday()), day + timedelta(6 - day.weekday()))
    return Span(day, day)


@lru_cache(4096)
def _parsed(phrase: str, today: date, prefer: str = "current_period") -> Span | None:
    from dateparser.date import DateDataParser

    settings = {"RELATIVE_BASE": datetime.combine(today, time(12)), "PREFER_DATES_FROM": prefer}
    found = DateDataParser(["en" if phrase.isascii() else "ru"], settings=settings).get_date_data(phrase)
    return _around(found.date_obj.date(), found.period or "day") if found.date_obj else None


def _plain(phrase: str, today: date) -> Span | None:
    phrase = _SAME_AS.get(phrase, phrase).replace(" back", " ago")
    if phrase.endswith(("morning", "afternoon", "evening")):
        return Span(today, today)
    for words, number in _VAGUE.items():
        if f"{words} " in phrase:
            middle = _parsed(phrase.replace(words, number), today)
            slack = timedelta(1 if " day" in phrase else 7 if " week" in phrase else 0)
            return middle and Span(middle.first - slack, middle.last + slack)
    return _parsed(phrase, today)


def _weekend(phrase: str, today: date, is_ahead: bool) -> Span | None:
    day: date = today
    if phrase.endswith("ago"):
        if not (week := _plain(phrase.replace("weekends", "weeks"), today)):
            return None
        day = week.first
    elif phrase.startswith("next"):
        day += timedelta(7)
    elif "last" in phrase or "past" in phrase or (not is_ahead and today.weekday() < 5):
        day -= timedelta(7)
    sunday = _around(day, "week").last
    return Span(sunday - timedelta(1), sunday)


def _season(phrase: str, today: date) -> Span:
    """Of the northern hemisphere."""
    month = _SEASONS[phrase.rpartition(" ")[2]]
    starts = (date(today.year + shift, month, 1) for shift in (-2, -1, 0, 1))
    spans = [Span(start, _around(start + timedelta(75), "month").last) for start in starts]
    if "last" in phrase or "past" in phrase:
        return max(span for span in spans if span.last < today)
    if phrase.startswith("next"):
        return min(span for span in spans if span.first > today)
    return min(spans, key=lambda span: abs(span.first + timedelta(45) - today))


def _named(phrase: str, today: date, is_ahead: bool) -> Span | None:
    """A weekday, a month or a day, which may lie either side of today."""
    name = re.sub(
        rf"\A({_RU_MONTH})е\b", lambda month: month[1] + "яа"[month[1].endswith("т")], _LEADING.sub("", phrase)
    )
    if re.search("last|past|прошл", phrase):
        span = _parsed(name, today, "past")
        is_running = span is not None and span.last >= today
        return _parsed(name, today.replace(day=1) - timedelta(1), "past") if is_running else span
    if re.search("next|coming|следующ", phrase):
        return _parsed(name, today, "future")
    near = _parsed(name, today)
    if near and near.first <= today <= near.last:
        return near
    return _parsed(name, today, "future" if is_ahead and not phrase.startswith("since") else "past")


def _resolve(kind: str | None, phrase: str, sentence: str, today: date) -> Span | None:
    is_ahead = bool(_AHEAD.search(sentence)) or not (_BEHIND.search(sentence) or not sentence.isascii())
    match kind:
        case "plain":
            return _plain(phrase, today)
        case "lasting":  # "I have had it for two years" began two years ago; "I stayed for two years" says no date.
            length = re.sub(r"\A\w+ (?:about |over |almost |around |nearly )?", "", phrase)
            return _plain(f"{length} ago", today) if _PERFECT.search(sentence) else None
        case "weekend":
            return _weekend(phrase, today, is_ahead)
        case "season":
            return _season(phrase, today)
        case "weekday":
            return _named(phrase, today, is_ahead)
    return _named(phrase, today, bool(_AHEAD.search(sentence)))


def mentions(sentence: str, today: date) -> Iterator[Mention]:
    for found in _PHRASE.finditer(sentence):
        if re.search(r"\bmay\b", found[0]):  # The verb, as in "this may help".
            continue
        try:
            span = _resolve(found.lastgroup, found[0].lower(), sentence, today)
        except (ValueError, OverflowError):  # Beyond the calendar's ends.
            continue
        if span:
            yield Mention(found.end(), span)
