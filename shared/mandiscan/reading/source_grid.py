"""A scan's voxel grid as its files store it, on which labels are written back."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel


class SourceGrid(BaseModel, frozen=True):
    shape: tuple[int, int, int]  # slices, rows and columns, as stored
    to_patient_mm: list[list[float]]  # (4, 4): [slice, row, column, 1] to DICOM patient [x, y, z, 1]
    frame_of_reference_uid: str = ""
    # Of DICOM, for each slice: its SOP Instance UID, and its frame from 1 if that has several. None in a gap.
    slices: list[tuple[str, int | None] | None] = []

    @classmethod
    def of(cls, shape: Sequence[int], to_patient_mm: NDArray[np.float64], **dicom: object) -> "SourceGrid":
        return cls.model_validate({"shape": shape, "to_patient_mm": to_patient_mm.tolist(), **dicom})
