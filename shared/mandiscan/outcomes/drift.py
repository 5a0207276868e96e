"""Whether a unit's widths have shifted, as they do when its scale changes unnoticed."""

from math import expm1, sqrt
from statistics import NormalDist

import numpy as np

from mandiscan.cases.summaries import Summaries
from mandiscan.schemas.statistics import Drift

RECENT_DAYS, EARLIER_DAYS = 90, 365
MIN_WIDTHS = 30  # in each period, so that their mean is close to normally distributed
MIN_CHANGE = 0.05  # a scale error of this size carries about one width in twelve across 3 mm
_Z = NormalDist().inv_cdf(0.995)  # 99%, since it is looked at often, and for several units


def drift_of(rows: Summaries) -> Drift | None:
    """On the log scale, because a wrong scale multiplies every width."""
    measured = rows["width_mm"] > 0
    logs, days = np.log(rows["width_mm"][measured], dtype=float), rows["day"][measured]
    if len(logs) < 2 * MIN_WIDTHS:
        return None
    age_days = (days.max() - days).astype(int)
    recent = logs[age_days < RECENT_DAYS]
    earlier = logs[(age_days >= RECENT_DAYS) & (age_days < RECENT_DAYS + EARLIER_DAYS)]
    if min(len(recent), len(earlier)) < MIN_WIDTHS:
        return None
    shift = recent.mean() - earlier.mean()
    margin = _Z * sqrt(sum(each.var(ddof=1) / len(each) for each in (recent, earlier)))
    change, low, high = (round(expm1(value), 3) for value in (shift, shift - margin, shift + margin))
    drifted = bool(abs(shift) > margin and abs(change) >= MIN_CHANGE)
    periods = f"in this unit's last {RECENT_DAYS} days than in the year before"
    return Drift(
        earlier_mm=round(np.exp(earlier.mean()), 2),
        recent_mm=round(np.exp(recent.mean()), 2),
        change=change,
        interval=(low, high),
        drifted=drifted,
        statement=f"Widths are {abs(change):.0%} {'larger' if change > 0 else 'smaller'} {periods}. "
        "Check its scale, unless its patients have changed."
        if drifted
        else f"Widths are not clearly larger or smaller {periods}.",
    )
