"""Who and what an upload is of."""

import re

from pydantic import BaseModel, Field

from mandiscan.schemas.options import Options, Sex
from mandiscan.schemas.units import XrayUnit


class Patient(BaseModel):
    id: str | None = None
    issuer: str | None = Field(None, description="Who gave the ID. A patient is an issuer and an ID.")
    name: str | None = Field(None, description="As DICOM writes it: Family^Given.")
    birth_date: str | None = Field(None, description="YYYY-MM-DD.")
    age: float | None = Field(None, description="In years, at the time of the study.")
    sex: Sex | None = None
    weight_kg: float | None = None
    antiresorptive: bool | None = None

    def is_other_than(self, other: "Patient") -> bool:
        """By ID, and by issuer where both have one. Only with no ID at all does the name decide."""
        if not (self.id or other.id):
            return name_words(self.name) != name_words(other.name)
        return self.id != other.id or bool(self.issuer and other.issuer and self.issuer != other.issuer)


def name_words(name: str | None) -> frozenset[str]:
    """Equal for one name, however its parts are ordered and separated."""
    return frozenset(re.findall(r"[^\s^=,]+", (name or "").casefold()))


class Study(BaseModel):
    uid: str | None = None
    series_uid: str | None = None
    accession_number: str | None = None
    date: str | None = Field(None, description="YYYY-MM-DD.")
    description: str | None = None
    modality: str | None = None
    manufacturer: str | None = None
    model: str | None = None
    unit: XrayUnit | None = Field(None, description="The X-ray unit, whether or not it has a saved scale.")


class SourceSeries(BaseModel):
    """DICOM instances of one series and one SOP class."""

    study_uid: str
    series_uid: str
    sop_class_uid: str
    instance_uids: list[str]


class Origin(BaseModel):
    """What later reports and corrections need of the files, so that neither reads them again."""

    patient: Patient = Field(default_factory=Patient, description="As the files state it, with no option.")
    sources: list[SourceSeries] = Field([], description="The instances analysed.")
    attributes: dict[str, str] = Field({}, description="What DICOM reports copy from them, by keyword.")
    verbatim: dict[str, str] = Field({}, description="The bytes of the identity, each as one character.")


class Header(BaseModel):
    """What the files say of themselves. Empty for pictures that are not DICOM."""

    patient: Patient = Field(default_factory=Patient)
    study: Study = Field(default_factory=Study)
    origin: Origin = Field(default_factory=Origin)

    @property
    def is_reassigned(self) -> bool:
        """Whether options have given a DICOM study to another patient than its own header names."""
        return bool(self.origin.verbatim) and self.patient.is_other_than(self.origin.patient)

    def as_in_files(self) -> "Header":
        """With the patient of the DICOM header, if that is known."""
        return self.model_copy(update={"patient": self.origin.patient}) if self.origin.verbatim else self

    def overridden_by(self, options: Options) -> "Header":
        stated = {
            "id": options.patient_id,
            "issuer": options.patient_issuer,
            "name": options.patient_name,
            "age": options.age,
            "sex": options.sex,
            "weight_kg": options.weight_kg,
            "antiresorptive": options.antiresorptive,
        }
        known = {name: value for name, value in stated.items() if value is not None}
        details = dict.fromkeys(options.not_known or ()) | known
        patient = self.patient.model_copy(update=details)
        if self.patient.id and patient.is_other_than(self.patient):
            patient.birth_date = None  # it is another person's
        return self.model_copy(update={"patient": patient})
