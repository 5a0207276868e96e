"""Each unit that a principal can see, with what its results say of its scale."""

from collections import defaultdict
from functools import cache
from statistics import median

from mandiscan.backend.store import Store
from mandiscan.cases import scale_summaries
from mandiscan.cases.calibration.jaw_sizes import FEWEST_JAWS, jaw_sizes, warning_about
from mandiscan.cases.scale_summaries import ScaleSummary
from mandiscan.clinics import units
from mandiscan.clinics.principals import Principal
from mandiscan.schemas.saved_units import CalibratedUnit, SavedUnit, SeenUnit, UnitFindings, Units
from mandiscan.schemas.units import XrayUnit, closest_match

MAX_UNSAVED = 50  # pictures that were cropped by hand each have a size of their own
UNASSIGNED = "The unit of this key's next picture"
NO_PIXEL_SIZE = (
    "This unit's images state no pixel size, so a magnification alone does nothing. Add the pixel size."
)


class Census:
    """The current panoramic results, grouped by the saved unit that is for them or else by their own."""

    def __init__(self, store: Store, viewer: Principal) -> None:
        self.saved = units.UNITS.get(store, viewer.clinic)
        if viewer.only_sender:
            self.saved = units.for_sender(self.saved, viewer.id)
        self.of_saved: dict[str, list[ScaleSummary]] = defaultdict(list)
        self.of_unsaved: dict[str, list[ScaleSummary]] = defaultdict(list)
        self.seen: dict[str, XrayUnit] = {}
        assigned = [unit for unit in self.saved if unit.unit]

        @cache
        def match(unit_id: str, sender: str) -> SavedUnit | None:
            return closest_match(units.for_sender(assigned, sender), self.seen[unit_id])

        for summary in scale_summaries.read_all(store, viewer.clinic):
            if viewer.sees(viewer.clinic, summary.sender):
                self.seen[summary.unit.id] = summary.unit
                if saved := match(summary.unit.id, summary.sender):
                    self.of_saved[saved.id].append(summary)
                else:
                    self.of_unsaved[summary.unit.id].append(summary)

    def listing(self) -> Units:
        busiest = sorted(self.of_unsaved, key=lambda id: (-len(self.of_unsaved[id]), id))[:MAX_UNSAVED]
        return Units(
            items=[self.calibrated(unit) for unit in self.saved], unsaved=[*map(self._unsaved, busiest)]
        )

    def calibrated(self, saved: SavedUnit) -> CalibratedUnit:
        findings = _findings(self.of_saved[saved.id], saved)
        return CalibratedUnit(
            **dict(saved), **dict(findings), name=saved.unit.name if saved.unit else UNASSIGNED
        )

    def _unsaved(self, id: str) -> SeenUnit:
        cases = self.of_unsaved[id]
        spacing_mm = _latest(cases)[0].header_spacing_mm
        return SeenUnit(**dict(self.seen[id]), **dict(_findings(cases, None)), header_spacing_mm=spacing_mm)


def can_improve(case: ScaleSummary, saved: SavedUnit | None) -> bool:
    """Whether this result's scale is an estimate or an older saved one, and `saved` has more to give."""
    if case.rejected:  # a new revision would stand and be delivered, and so undo the clinician's decision
        return False
    if not saved:
        return case.estimated
    is_new = case.offered != saved.calibration
    return (
        (case.estimated or case.from_saved) and is_new and (saved.has_pixel_size or case.source != "anatomy")
    )


def is_waiting(case: ScaleSummary, saved: SavedUnit | None) -> bool:
    return can_improve(case, saved) and (case.inconclusive or bool(saved and case.from_saved))


def _latest(cases: list[ScaleSummary]) -> list[ScaleSummary]:
    return sorted(cases, key=lambda case: case.case_id, reverse=True)[: scale_summaries.LATEST_OF_A_UNIT]


def _findings(cases: list[ScaleSummary], saved: SavedUnit | None) -> UnitFindings:
    scales = _latest(cases)
    sizes = jaw_sizes(scales, saved)
    is_idle = saved and scales and not saved.has_pixel_size and all(one.source == "anatomy" for one in scales)
    return UnitFindings(
        cases=len(cases),
        waiting=sum(is_waiting(case, saved) for case in cases),
        jaw_size=round(median(sizes), 3) if len(sizes) >= FEWEST_JAWS else None,
        warning=NO_PIXEL_SIZE if is_idle else warning_about(sizes),
    )
