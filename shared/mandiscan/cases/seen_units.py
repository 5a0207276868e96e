"""The X-ray units that have made a clinic's cases, of any kind and outcome."""

import numpy as np

from mandiscan.backend.store import Store
from mandiscan.cases import records, summaries
from mandiscan.cases.summaries import Summaries
from mandiscan.schemas.units import UnitName


def busiest(store: Store, rows: Summaries, most: int) -> list[UnitName]:
    """Each is named as in its last row. Pictures that were cropped by hand are each a unit of their own."""
    ids, places, sizes = np.unique(rows["unit_id"][::-1], return_index=True, return_counts=True)
    chosen = [at for at in np.argsort(-sizes, kind="stable") if ids[at]][:most]
    last = records.read_many(store, summaries.analysis_ids(rows[::-1][places[chosen]]))
    return [UnitName(id=unit.id, name=unit.name) for record in last if (unit := record.study.unit)]
