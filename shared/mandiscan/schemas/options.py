"""What a caller may say about an upload. One model serves HTTP, the command line and cohort tables."""

import re
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema, model_validator

Kind = Literal["panoramic", "cbct"]
USUAL_MAGNIFICATION = 1.25  # panoramic units magnify by 1.2 to 1.3


def _decimal_point(value: Any) -> Any:
    return value.replace(",", ".") if isinstance(value, str) else value


def _split_list(value: Any) -> Any:
    return re.split(r"\s*[,;]\s*|\s+", value.strip(" ()[]")) if isinstance(value, str) else value


def _sex_letter(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    word = value.strip().upper()
    return {"FEMALE": "F", "WOMAN": "F", "MALE": "M", "MAN": "M", "OTHER": "O"}.get(word, word)


_COMMA = BeforeValidator(_decimal_point)
Spacing = Annotated[float, Field(ge=0.01, le=2), _COMMA]
Magnification = Annotated[float, Field(ge=1, le=2), _COMMA]
WEIGHTS_KG = (10, 350)  # outside them lie placeholders, and weights in grams
WeightKg = Annotated[float, Field(ge=WEIGHTS_KG[0], le=WEIGHTS_KG[1]), _COMMA]
Sex = Annotated[Literal["F", "M", "O"], BeforeValidator(_sex_letter)]
# 64 characters is the limit of DICOM's LO and PN, where these end up; a backslash would split the value.
Text = Annotated[str, Field(max_length=64, pattern=r"^[^\x00-\x1f\x7f\\]*$")]
_Pixel = Annotated[int, Field(ge=0, le=100_000)]
Box = Annotated[
    tuple[_Pixel, _Pixel, _Pixel, _Pixel],
    BeforeValidator(_split_list),
    WithJsonSchema({"type": "string", "pattern": r"^[0-9]{1,5}(,[0-9]{1,5}){3}$"}, mode="validation"),
]
Site = Annotated[
    tuple[_Pixel, _Pixel],
    BeforeValidator(_split_list),
    WithJsonSchema({"type": "string", "pattern": r"^[0-9]{1,5},[0-9]{1,5}$"}, mode="validation"),
]
NotKnown = Annotated[
    tuple[Literal["age", "sex", "weight_kg"], ...],
    BeforeValidator(_split_list),
    Field(max_length=3),
    WithJsonSchema(
        {"type": "string", "pattern": r"^(age|sex|weight_kg)(,(age|sex|weight_kg)){0,2}$"}, mode="validation"
    ),
]
_Place = Annotated[float, Field(ge=0, le=100_000)]
KnownLength = Annotated[
    tuple[_Place, _Place, _Place, _Place, Annotated[float, Field(gt=0, le=400)]],
    BeforeValidator(_split_list),
    WithJsonSchema(
        {"type": "string", "pattern": r"^([0-9]{1,5}(\.[0-9]+)?,){4}[1-9][0-9]?(\.[0-9]+)?$"},
        mode="validation",
    ),
]


class Calibration(BaseModel):
    """The scale of a panoramic, as far as the caller knows it."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, str_strip_whitespace=True)

    mm_per_px: Spacing | None = Field(None, description="Calibrated pixel size at the patient, in mm.")
    pixel_spacing_mm: Spacing | None = Field(
        None, description="Pixel size at the detector, as on the unit's data sheet, in mm."
    )
    magnification: Magnification | None = Field(None, description="The unit's magnification, such as 1.25.")

    @property
    def calibration(self) -> "Calibration":
        """These three alone, of a model that has more."""
        return Calibration(**{name: getattr(self, name) for name in Calibration.model_fields})


class Options(Calibration):
    """The options of one analysis. All are optional, and each overrides the file's own header."""

    kind: Literal["auto", "panoramic", "cbct"] = Field("auto", description="What the upload is.")
    known_length: KnownLength | None = Field(
        None,
        description="The scale from an object of known length: its ends and its mm, as x1,y1,x2,y2,mm.",
    )
    roi_right: Box | None = Field(
        None, description="Region to measure on the patient's right: x,y,width,height."
    )
    roi_left: Box | None = Field(
        None, description="Region to measure on the patient's left: x,y,width,height."
    )
    site_right: Site | None = Field(None, description="Measure the right side at the border nearest to x,y.")
    site_left: Site | None = Field(None, description="Measure the left side at the border nearest to x,y.")
    method: Literal["edges", "paper"] = Field(
        "edges",
        description="How the cortex is found. `paper` is for reproducing the paper: it gives no verdict.",
    )
    patient_id: Text | None = Field(None, description="The patient's identifier.")
    patient_issuer: Text | None = Field(None, description="Who gave that identifier, such as the hospital.")
    patient_name: Text | None = Field(None, description="The patient's name, for the reports.")
    age: Annotated[float, Field(ge=0, le=130), _COMMA] | None = Field(None, description="Age in years.")
    sex: Sex | None = Field(None, description="F, M or O.")
    weight_kg: WeightKg | None = Field(None, description="The patient's weight in kg, for the clinical risk.")
    not_known: NotKnown | None = Field(
        None, description="Which of age, sex and weight_kg are not known, whatever the header says."
    )
    antiresorptive: bool | None = Field(None, description="The patient takes a bisphosphonate or denosumab.")
    model: str | None = Field(None, max_length=255, description="The classifier to use, by name.")
    reference: str | None = Field(None, max_length=255, description="The caller's own identifier.")

    def place(self, side: Literal["right", "left"]) -> tuple[int, ...] | None:
        """The region or the site that is given for a side."""
        return self.roi_right or self.site_right if side == "right" else self.roi_left or self.site_left

    @model_validator(mode="before")
    @classmethod
    def _blank_is_absent(cls, values: Any) -> Any:
        # Forms and tables send every field, filled in or not.
        if not isinstance(values, dict):
            return values
        return {
            name: value
            for name, value in values.items()
            if value is not None and not (isinstance(value, str) and not value.strip())
        }
