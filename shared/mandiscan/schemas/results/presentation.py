"""The parts of a result that the page and every report draw on, so that they all say the same."""

from typing import Literal

from pydantic import BaseModel, Field

from mandiscan.schemas.results.findings import SideName

Tone = Literal["refer", "middle", "clear", "unsure", "quiet"]
# As in FHIR's DiagnosticReport and HL7's table 0123. Only a clinician's review makes a report final.
ReportStatus = Literal["preliminary", "final", "corrected", "withdrawn"]


class Measurement(BaseModel):
    code: str = Field(description="Stable. It occurs once in a result, or once for each region.")
    name: str
    value: float | str | None = Field(description="A number, or a grade or class. Null if not measured.")
    unit: str | None = Field(None, description="In UCUM: `1` for a plain number. Null for a grade or class.")
    text: str = Field(description="The value as people read it, with its unit and interval.")
    interval: tuple[float, float] | None = None
    interval_name: str | None = Field(None, description="What kind of interval that is.")
    side: SideName | None = None
    region: int | None = Field(None, description="The number, from 1, of the scan's region that it is of.")
    technical: bool = Field(False, description="For researchers. A physician's report leaves it out.")


class Wordings(BaseModel):
    title: str = Field(description="Of the report.")
    verdict: str = Field(description="The label in a few words.")
    short: str = Field(description="The same, for a list.")
    tone: Tone = Field(description="Chooses the verdict's colour.")
    next_step: str = Field(description="What to do, on the image alone.")
    clinical_risk: str | None = Field(
        None, description="What age and weight advise. Show it with the verdict."
    )
    by_hand: str | None = Field(
        None, description="What a person changed, and what the software had found. Show it with the verdict."
    )
    examined: str | None = Field(None, description="What part of a scan was examined.")
    scale: str | None = None
    model: str | None = None
    limits: str | None = Field(None, description="The limits of the method.")
    made_by: str | None = Field(None, description="The provenance, in one line.")


class ClinicalRisk(BaseModel):
    """Reasons for DXA that do not depend on the radiograph. They never change the verdict."""

    ost: int | None = Field(
        description="The Osteoporosis Self-assessment Tool: 0.2 x (kg - years), truncated."
    )
    ost_selects: bool | None = Field(description="OST is under 2 in a woman, or under 4 in a man.")
    age_guideline: bool | None = Field(description="The patient is a woman of 65 or more.")
    dxa_advised: bool = Field(
        description="One of these two holds. Null in either means that it is not known."
    )
