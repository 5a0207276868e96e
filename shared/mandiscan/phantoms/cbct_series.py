"""A volume as a DICOM CT series."""

from collections.abc import Iterator
from datetime import datetime
from io import BytesIO
from os import PathLike
from pathlib import Path
from zipfile import ZipFile

import numpy as np
from pydicom import Dataset
from pydicom.uid import CTImageStorage, generate_uid

from mandiscan.reading.dicom.datasets import dataset_of
from mandiscan.reading.images import Volume


def series_datasets(volume: Volume, *, patient_id: str = "PHANTOM") -> Iterator[Dataset]:
    """One CT Image (PS3.3 A.3) for each slice, of a made-up woman of 67, with new UIDs."""
    now = datetime.now()
    directions = volume.to_patient_mm[:3, :3] / volume.spacing_mm
    shared = {
        "SOPClassUID": CTImageStorage,
        "StudyInstanceUID": generate_uid(),
        "SeriesInstanceUID": generate_uid(),
        "FrameOfReferenceUID": generate_uid(),
        "PatientName": "Phantom^Scan",
        "PatientID": patient_id,
        "PatientBirthDate": "",
        "PatientSex": "F",
        "PatientAge": "067Y",
        "PatientPosition": "",
        "StudyDate": f"{now:%Y%m%d}",
        "StudyTime": f"{now:%H%M%S}",
        "StudyID": "1",
        "StudyDescription": "Synthetic CBCT",
        "AccessionNumber": "",
        "ReferringPhysicianName": "",
        "Modality": "CT",
        "SeriesNumber": 1,
        "AcquisitionNumber": 1,
        "Manufacturer": "Mandiscan",
        "ManufacturerModelName": "Phantom",
        "ImageType": ["ORIGINAL", "PRIMARY", "AXIAL"],
        "BodyPartExamined": "JAW",
        "PositionReferenceIndicator": "",
        "KVP": 90,
        "ImageOrientationPatient": np.r_[directions[:, 2], directions[:, 1]].round(8).tolist(),
        "PixelSpacing": np.round(volume.spacing_mm[1:], 8).tolist(),
        "SliceThickness": round(volume.spacing_mm[0], 8),
        "RescaleIntercept": 0,
        "RescaleSlope": 1,
    }
    for index, pixels in enumerate(volume.voxels):
        dataset = dataset_of(**shared)
        dataset.InstanceNumber = index + 1
        dataset.ImagePositionPatient = (volume.to_patient_mm[:3] @ (index, 0, 0, 1)).round(6).tolist()
        dataset.set_pixel_data(pixels, "MONOCHROME2", 8 * pixels.itemsize)
        yield dataset


def write_series(volume: Volume, path: str | PathLike[str], *, patient_id: str = "PHANTOM") -> None:
    """Write the series into a folder, or into a ZIP if the name ends in .zip."""
    path = Path(path)
    files = ((f"{d.InstanceNumber:04}.dcm", d) for d in series_datasets(volume, patient_id=patient_id))
    if path.suffix.lower() == ".zip":
        with ZipFile(path, "w") as archive:
            for name, dataset in files:
                dataset.save_as(member := BytesIO(), enforce_file_format=True)
                archive.writestr(name, member.getvalue())
        return
    path.mkdir(parents=True, exist_ok=True)
    for name, dataset in files:
        dataset.save_as(path / name, enforce_file_format=True)
