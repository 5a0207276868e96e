"""Who and what an upload is of."""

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


class Header(BaseModel):
    """What the files say of themselves. Empty for pictures that are not DICOM."""

    patient: Patient = Field(default_factory=Patient)
    study: Study = Field(default_factory=Study)
    origin: Origin = Field(default_factory=Origin)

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
        return self.model_copy(update={"patient": self.patient.model_copy(update=details)})
