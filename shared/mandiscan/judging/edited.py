"""A result with a reviewer's edits, and the words that set them beside the software's own values."""

from collections.abc import Iterator, Sequence
from math import dist

from mandiscan.classifiers.model import Model
from mandiscan.judging.judge import judge, judge_again
from mandiscan.panoramic.by_hand import edit_findings
from mandiscan.schemas.edits import SIDES, Edits
from mandiscan.schemas.header import Patient, SourceSeries
from mandiscan.schemas.results import Result
from mandiscan.schemas.results.cbct import CbctResult
from mandiscan.schemas.results.panoramic import PanoramicFindings, PanoramicResult

# A region that is marked again this near to where it was is taken for the same.
SAME_REGION_MM = 3


def with_edits(automatic: Result, edits: Edits, patient: Patient, model: Model | None = None) -> Result:
    """Raises `Refusal` for an edit that cannot be used."""
    if automatic.kind == "cbct":
        kept = [one for n, one in enumerate(automatic.regions, 1) if n not in edits.dismissed_regions]
        result = judge_again(automatic.model_copy(update={"regions": kept}), patient)
        done = list(_dismissed(automatic, edits))
    else:
        findings = edit_findings(automatic, edits)
        result = judge_again(automatic.model_copy(update=dict(findings)), patient, _able(model, findings))
        done = list(_measured(findings, automatic, edits))
    width = f", at {automatic.mcw.mm:.2f} mm" if automatic.kind == "panoramic" else ""
    return _saying(result, [*done, f"The software alone found: {automatic.wordings.verdict.lower()}{width}."])


def by_hand_alone(
    unmeasured: PanoramicFindings,
    edits: Edits,
    patient: Patient,
    model: Model | None = None,
    sources: Sequence[SourceSeries] = (),
) -> Result:
    """Of an image that the software refused. `unmeasured` may be an earlier result of this function."""
    findings = edit_findings(unmeasured, edits)
    if isinstance(findings, PanoramicResult):
        result = judge_again(findings, patient, _able(model, findings))
    else:
        result = judge(findings, patient, _able(model, findings), sources)
    return _saying(result, [*_measured(findings, None, edits), "The software alone gave no result."])


def renumbered(edits: Edits, before: CbctResult, now: CbctResult) -> Edits:
    """The same regions dismissed, in a scan that was measured again. One that has changed comes back."""
    dismissed = [one for n, one in enumerate(before.regions, 1) if n in edits.dismissed_regions]
    numbers = [
        number
        for number, region in enumerate(now.regions, 1)
        if any(
            one.type == region.type
            and max(dist(one.centre_mm, region.centre_mm), region.length_mm - one.length_mm) <= SAME_REGION_MM
            for one in dismissed
        )
    ]
    return edits.model_copy(update={"dismissed_regions": numbers})


def _able(model: Model | None, findings: PanoramicFindings) -> Model | None:
    """A model needs the widths' moments, which calipers do not give. The cut-offs then judge."""
    return model if findings.sides.traced() else None


def _measured(findings: PanoramicFindings, automatic: PanoramicResult | None, edits: Edits) -> Iterator[str]:
    for name in filter(edits.of_side, SIDES):
        side, found = findings.sides.measured().get(name), automatic and automatic.sides.measured().get(name)
        was = f"{found.mcw_mm:.2f} mm" if found else "not measured"
        if not side:
            yield f"The {name} side was left out (software: {was})."
        else:
            how = "measured with a caliper" if side.measured_by == "caliper" else "traced by hand"
            yield f"The {name} cortex was {how}: {side.mcw_mm:.2f} mm (software: {was})."
    if edits.erosion_grade:
        was = automatic.mci.grade if automatic and automatic.mci else "not graded"
        yield f"Erosion was graded by eye: {edits.erosion_grade} (software: {was})."


def _dismissed(automatic: CbctResult, edits: Edits) -> Iterator[str]:
    named = [
        f"{one.type}, {one.side} {one.place} area, {one.length_mm:.0f} mm"
        for number, one in enumerate(automatic.regions, 1)
        if number in edits.dismissed_regions
    ]
    yield f"A reviewer dismissed {len(named)} region{'s' * (len(named) > 1)}: {'; '.join(named)}."


def _saying(result: Result, sentences: list[str]) -> Result:
    result.wordings.by_hand = " ".join(filter(None, [result.wordings.by_hand, *sentences]))
    return result
