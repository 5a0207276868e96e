"""A clinic's figures by month and unit, from the summaries of its cases."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from mandiscan.backend.store import Store
from mandiscan.cases import seen_units
from mandiscan.cases.summaries import Summaries
from mandiscan.outcomes.accuracy import accuracy_of
from mandiscan.outcomes.drift import drift_of
from mandiscan.outcomes.follow_ups import is_overdue
from mandiscan.outcomes.selection import CaseSelection, select
from mandiscan.schemas.statistics import Counts, Month, Statistics, UnitFigures

MAX_UNITS = 20
_COUNTED = ("refused", "inconclusive", "reviewed", "rejected", "agreed", "referred", "declined", "examined")


def statistics_of(store: Store, clinic: str, selection: CaseSelection) -> Statistics:
    rows, samples_left_out = select(store, clinic, selection)
    rows = rows.take(np.argsort(rows["day"]))
    return Statistics(
        total=Counts(**_counts(rows)),
        months=_months(rows),
        units=list(_units(store, rows)),
        accuracy=accuracy_of(rows),
        samples_left_out=samples_left_out,
    )


def _counts(rows: Summaries) -> dict[str, Any]:
    counts = {name: int(np.count_nonzero(rows[name])) for name in _COUNTED}
    referrals, measured = int(np.count_nonzero(rows["refers"])), len(rows) - counts["refused"]
    widths_mm = rows["width_mm"][~np.isnan(rows["width_mm"])]
    return counts | {
        "studies": len(rows),
        "referrals": referrals,
        "overdue": int(np.count_nonzero(is_overdue(rows))),
        "refusal_rate": _rate(counts["refused"], len(rows)),
        "inconclusive_rate": _rate(counts["inconclusive"], measured),
        "referral_rate": _rate(referrals, measured),
        "agreement": _rate(counts["agreed"], counts["reviewed"]),
        "median_width_mm": round(float(np.median(widths_mm)), 2) if len(widths_mm) else None,
    }


def _rate(count: int, of: int) -> float | None:
    return round(count / of, 4) if of else None


def _months(by_day: Summaries) -> list[Month]:
    months, starts = np.unique(by_day["day"].astype("M8[M]"), return_index=True)
    return [
        Month(month=str(month), **_counts(rows))
        for month, rows in zip(months, np.split(by_day, starts[1:]), strict=False)
    ]


def _units(store: Store, by_day: Summaries) -> Iterator[UnitFigures]:
    others = np.ones(len(by_day), bool)
    for unit in seen_units.busiest(store, by_day, MAX_UNITS):
        rows = by_day[own := by_day["unit_id"] == unit.id.encode()]
        others &= ~own
        yield UnitFigures(**dict(unit), months=_months(rows), drift=drift_of(rows), **_counts(rows))
    if len(rows := by_day[others]):
        yield UnitFigures(
            id=None, name="Other or unknown units", months=_months(rows), drift=None, **_counts(rows)
        )
