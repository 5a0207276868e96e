"""Who and what an upload is of."""

from pydantic import BaseModel, Field

from mandiscan.schemas.options import Options, Sex


class Patient(BaseModel):
    id: str | None = None
    name: str | None = Field(None, description="As DICOM writes it: Family^Given.")
    birth_date: str | None = Field(None, description="YYYY-MM-DD.")
    age: float | None = Field(None, description="In years, at the time of the study.")
    sex: Sex | None = None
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


class Header(BaseModel):
    """What the files say of themselves. Empty for pictures that are not DICOM."""

    patient: Patient = Field(default_factory=Patient)
    study: Study = Field(default_factory=Study)

    def overridden_by(self, options: Options) -> "Header":
        stated = {
            "id": options.patient_id,
            "name": options.patient_name,
            "age": options.age,
            "sex": options.sex,
            "antiresorptive": options.antiresorptive,
        }
        known = {name: value for name, value in stated.items() if value is not None}
        return self.model_copy(update={"patient": self.patient.model_copy(update=known)})
