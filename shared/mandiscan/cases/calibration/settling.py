"""Analysing a unit's waiting results again, with its saved scale."""

from contextlib import suppress
from functools import partial

from mandiscan.backend.store import Store
from mandiscan.backend.transactions import Transaction, transact
from mandiscan.cases import corrections, histories
from mandiscan.cases.calibration.census import Census, can_improve, is_waiting
from mandiscan.cases.revisions import NotCurrent
from mandiscan.cases.uploads import admit
from mandiscan.clinics import models
from mandiscan.clinics.principals import Principal
from mandiscan.schemas.saved_units import SavedUnit, Settlement

MAX_AT_ONCE = 1000  # a few seconds of a request, and a few minutes of a worker
BATCH = 20  # each transaction waits for the disk


def settle(store: Store, author: Principal, unit: SavedUnit, *, all_estimated: bool = False) -> Settlement:
    """Newest first. A result that is being corrected already is left alone, so asking twice does no harm."""
    admit(store, author.clinic)
    wanted = can_improve if all_estimated else is_waiting
    cases = [case for case in Census(store, author).of_saved[unit.id] if wanted(case, unit)]
    ids = [case.analysis_id for case in sorted(cases, key=lambda case: case.case_id) if case.images_kept]
    settlement = Settlement(expired=len(cases) - len(ids))
    while ids and len(settlement.queued) < MAX_AT_ONCE:
        ids, newest = ids[:-BATCH], ids[-BATCH:]
        settlement.queued += transact(store, partial(_reanalyse, newest[::-1], author))
    settlement.left = len(ids)
    return settlement


def _reanalyse(ids: list[str], author: Principal, tx: Transaction) -> list[str]:
    queued = []
    # Each may have been deleted, erased, rejected or replaced since the census.
    for history, record in filter(None, (histories.load_revision(tx, id) for id in ids)):
        model = record.options.model
        has_its_model = not model or models.exists(tx.store, record.clinic, model)
        if record.images_kept and has_its_model and not record.rejected:
            with suppress(NotCurrent):
                # An archive's thousands stay behind today's studies.
                again = corrections.reanalyse(
                    tx, history, record, record.options, author, background=record.background
                )
                queued.append(again.id)
    return queued
