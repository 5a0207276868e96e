"""What a report is about, and the words that the PDF and the DICOM objects share."""

from dataclasses import dataclass
from datetime import datetime

from mandiscan.schemas.header import Header
from mandiscan.schemas.results import Result
from mandiscan.schemas.results.findings import Failure

NOT_MEASURED = "not_measured"

# For each label: the verdict in a few words, and what to do.
_VERDICTS = {
    "low_bmd_suspected": ("Low bone density suspected", "Refer for bone densitometry (DXA)."),
    "intermediate": (
        "Intermediate cortical width",
        "No referral on width alone. Decide on the patient's other risk factors.",
    ),
    "no_thinning": (
        "No thinning of the cortex",
        "No referral on width alone. This does not rule out osteoporosis.",
    ),
    "not_applicable": ("Screening does not apply", "Make no decision on bone density from this width."),
    "bone_changes_suspected": (
        "Bone changes to review",
        "Have a specialist review the marked regions in the scan, beside the clinical findings.",
    ),
    "no_bone_changes": (
        "No bone changes found in the part examined",
        "Symptoms or exposed bone still need a clinical examination.",
    ),
    "inconclusive": ("Inconclusive", "Do not read this as a negative result."),
    NOT_MEASURED: (
        "Could not be measured",
        "This is not a negative result: the patient has not been screened.",
    ),
}


@dataclass(frozen=True)
class Subject:
    """One ended analysis. It has a result or an error."""

    id: str
    created_at: datetime
    header: Header
    result: Result | None
    error: Failure | None = None
    supersedes: str | None = None  # the id of the analysis whose reports these replace
    superseded_study_uid: str | None = None  # if a correction has moved the images to another study

    @property
    def label(self) -> str:
        return self.result.diagnosis.label if self.result else NOT_MEASURED

    @property
    def verdict(self) -> str:
        return _VERDICTS[self.label][0]

    @property
    def next_step(self) -> str:
        return _VERDICTS[self.label][1]

    @property
    def summary(self) -> str:
        if self.result:
            return self.result.diagnosis.summary
        return self.error.detail if self.error else self.verdict

    @property
    def title(self) -> str:
        if not self.result:
            return "Jaw bone screening"
        return "Mandibular cortical width" if self.result.kind == "panoramic" else "Mandibular bone changes"

    @property
    def replacement(self) -> str | None:
        if not self.supersedes:
            return None
        return f"This report replaces that of analysis {self.supersedes}. Disregard all earlier ones."
