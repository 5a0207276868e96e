"""Analysing a unit's waiting results again, with its saved scale."""

from contextlib import suppress
from functools import partial

from mandiscan.backend.store import Store
from mandiscan.backend.transactions import Transaction, transact
from mandiscan.cases import corrections, histories
from mandiscan.cases.calibration.census import Census, can_improve, is_waiting
from mandiscan.cases.uploads import admit
from mandiscan.clinics.principals import Principal
from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.errors import Refusal
from mandiscan.schemas.saved_units import SavedUnit, Settlement

MAX_AT_ONCE = 1000  # a few seconds of a request, and a few minutes of a worker


def settle(store: Store, author: Principal, unit: SavedUnit, *, all_estimated: bool = False) -> Settlement:
    """Newest first. A result that is being corrected already is left alone, so asking twice does no harm."""
    admit(store, author.clinic)
    wanted = can_improve if all_estimated else is_waiting
    cases = [case for case in Census(store, author).of_saved[unit.id] if wanted(case, unit)]
    settlement = Settlement()
    for case in sorted(cases, key=lambda case: case.case_id, reverse=True):
        if not case.images_kept:
            settlement.expired += 1
        elif len(settlement.queued) == MAX_AT_ONCE:
            settlement.left += 1
        else:
            with suppress(Refusal):  # it has been replaced, deleted or erased since the census
                settlement.queued.append(transact(store, partial(_reanalyse, case.analysis_id, author)))
    return settlement


def _reanalyse(id: str, author: Principal, tx: Transaction) -> str:
    if not (found := histories.load_revision(tx, id)):
        raise Refusal(ErrorCode.NOT_FOUND, "There is no such analysis.")
    history, record = found
    return corrections.reanalyse(tx, history, record, record.options, author).id
