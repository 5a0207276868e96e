"""Which of a clinic's cases its figures are about."""

import numpy as np
from pydantic import BaseModel, Field

from mandiscan.backend.store import Store
from mandiscan.cases import summaries
from mandiscan.cases.search import Day
from mandiscan.cases.summaries import Summaries
from mandiscan.schemas.options import Kind


class CaseSelection(BaseModel, extra="forbid"):
    date_from: Day | None = Field(None, description="The study's date, or else the UTC day it arrived.")
    date_to: Day | None = Field(None, description="Inclusive.")
    unit: str | None = Field(None, description="The id of an X-ray unit, as in `study.unit`.")
    kind: Kind | None = None
    samples: bool = Field(False, description="Count the built-in samples too, as in a demonstration.")


def select(store: Store, clinic: str, selection: CaseSelection) -> tuple[Summaries, int]:
    """The cases that have ended and match, and how many samples were left out of them."""
    rows = summaries.read_all(store, clinic)
    chosen = rows["ended"].copy()
    if selection.date_from:
        chosen &= rows["day"] >= np.datetime64(selection.date_from)
    if selection.date_to:
        chosen &= rows["day"] <= np.datetime64(selection.date_to)
    if selection.unit:
        chosen &= rows["unit_id"] == selection.unit.encode(errors="replace")
    if selection.kind:
        chosen &= rows["scan"] == (selection.kind == "cbct")
    left_out = chosen & rows["sample"] & (not selection.samples)
    return rows[chosen & ~left_out], int(left_out.sum())
