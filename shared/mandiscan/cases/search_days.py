"""Ranges of days as a few whole periods, each of which is one term of the search index."""

from calendar import monthrange
from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta, tzinfo

FIRST_DAY, LAST_DAY = date(1900, 1, 1), date(2199, 12, 31)
_DAY = timedelta(days=1)
_QUARTER_HOUR = timedelta(minutes=15)  # every time zone's midnight falls on one


def periods_holding(day: str) -> tuple[str, str, str]:
    """Of YYYY-MM-DD: the day, its month and its year."""
    return day, day[:7], day[:4]


def periods_of_arrival(moment: datetime) -> tuple[str, ...]:
    moment = moment.astimezone(UTC)
    return _quarter_hour(moment), *periods_holding(moment.date().isoformat())


def periods_between(first: date, last: date) -> Iterator[str]:
    """The fewest whole years, months and days that cover a range."""
    day, last = max(first, FIRST_DAY), min(last, LAST_DAY)
    while day <= last:
        year_end, month_end = date(day.year, 12, 31), day.replace(day=monthrange(day.year, day.month)[1])
        if (day.month, day.day) == (1, 1) and year_end <= last:
            period, end = day.isoformat()[:4], year_end
        elif day.day == 1 and month_end <= last:
            period, end = day.isoformat()[:7], month_end
        else:
            period, end = day.isoformat(), day
        yield period
        day = end + _DAY


def arrival_periods_between(first: date, last: date, zone: tzinfo) -> Iterator[str]:
    """The UTC periods that cover a range of local days: whole days, and quarter hours at both ends."""
    first, last = max(first, FIRST_DAY), min(last, LAST_DAY)
    if first > last:
        return
    start, end = (datetime.combine(day, time(), zone).astimezone(UTC) for day in (first, last + _DAY))
    while start < end and (start.hour or start.minute >= 15):
        yield _quarter_hour(start)
        start += _QUARTER_HOUR
    yield from periods_between(start.date(), end.date() - _DAY)
    start = max(start, datetime.combine(end.date(), time(), UTC))
    while start < end:
        yield _quarter_hour(start)
        start += _QUARTER_HOUR


def _quarter_hour(moment: datetime) -> str:
    return f"{moment:%Y-%m-%dT%H}.{moment.minute // 15}"
