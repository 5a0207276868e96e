"""What made a result, and from which images."""

from pydantic import BaseModel, Field

from mandiscan.schemas.header import SourceSeries


class Provenance(BaseModel):
    release: str = Field(description="The release of Mandiscan that gave the verdict.")
    measured_by: str = Field(description="The release that measured the images: the same, or an earlier one.")
    weights: dict[str, str] = Field(
        description="The SHA-256 of each network's and classifier's file, by name."
    )
    sources: list[SourceSeries] = Field(
        [], description="The DICOM instances analysed. Empty for other files, and for results of 0.1.0."
    )
