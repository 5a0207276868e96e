"""The edits that a new revision has: its basis's, with those that a reviewer states or takes back."""

from mandiscan.cases.records import Record
from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.edits import SIDES, Edits, Margins
from mandiscan.schemas.errors import Refusal
from mandiscan.schemas.options import Options
from mandiscan.schemas.results.findings import SideName


def changed_edits(basis: Record, stated: Edits) -> Edits:
    """What `stated` sets replaces the basis's other edits of that side. Null takes one back."""
    _check_fit(basis, stated)
    given = {name: getattr(stated, name) for name in stated.model_fields_set}
    given["dismissed_regions"] = sorted(set(given.get("dismissed_regions", basis.edits.dismissed_regions)))
    for side in SIDES:
        if margins := stated.margins(side):
            given[f"margins_{side}"] = _both(margins, basis, side)
    kept = _without(basis.edits, [side for side in SIDES if stated.of_side(side)])
    return kept.model_copy(update=given)


def kept_edits(basis: Record, options: Options) -> Edits:
    """A site that is moved is meant to be measured, so it takes back the edits of its side."""
    moved = [side for side in SIDES if options.place(side) not in (None, basis.options.place(side))]
    return _without(basis.edits, moved)


def _without(edits: Edits, sides: list[SideName]) -> Edits:
    return edits.model_copy(update={name: None for side in sides for name in edits.of_side(side)})


def _both(margins: Margins, basis: Record, side: SideName) -> Margins:
    """Both are stored, since another scale would make the software trace another stretch."""
    if drawn := basis.edits.margins(side):
        return Margins(lower=margins.lower or drawn.lower, upper=margins.upper or drawn.upper)
    result = basis.automatic or basis.result
    traced = result.sides.measured().get(side) if result and result.kind == "panoramic" else None
    if not traced or traced.measured_by != "software":
        return margins
    return Margins.model_construct(
        lower=margins.lower or traced.lower_margin, upper=margins.upper or traced.upper_margin
    )


def _check_fit(basis: Record, stated: Edits) -> None:
    result = basis.automatic or basis.result
    regions = len(result.regions) if result and result.kind == "cbct" else 0
    if max(stated.dismissed_regions, default=0) > regions:
        raise Refusal(ErrorCode.EDIT_UNUSABLE, f"There is no such region: the software found {regions}.")
    if basis.is_scan and stated.model_copy(update={"dismissed_regions": []}):
        raise Refusal(ErrorCode.EDIT_UNUSABLE, "In a scan, a reviewer can only dismiss regions.")
