"""A panoramic phantom as a calibrated DICOM image."""

from datetime import datetime

from pydicom import Dataset
from pydicom.uid import DigitalXRayImageStorageForPresentation, generate_uid
from pydicom.valuerep import DSfloat

from mandiscan.phantoms.panoramic import Phantom
from mandiscan.reading.dicom.datasets import dataset_of

MAGNIFICATION = 1.25


def panoramic_dataset(phantom: Phantom) -> Dataset:
    """A Digital X-Ray image (PS3.3 A.26) of a made-up woman of 67, with new UIDs."""
    now = datetime.now()
    region = dataset_of(CodeValue="661005", CodingSchemeDesignator="SCT", CodeMeaning="Jaw region")
    attributes = {
        "SOPClassUID": DigitalXRayImageStorageForPresentation,
        "StudyInstanceUID": generate_uid(),
        "SeriesInstanceUID": generate_uid(),
        "PatientName": "Phantom^Panoramic",
        "PatientID": "PHANTOM",
        "PatientBirthDate": "",
        "PatientSex": "F",
        "PatientAge": "067Y",
        "StudyDate": f"{now:%Y%m%d}",
        "StudyTime": f"{now:%H%M%S}",
        "StudyID": "1",
        "StudyDescription": "Synthetic panoramic",
        "AccessionNumber": "",
        "ReferringPhysicianName": "",
        "Modality": "DX",
        "SeriesNumber": 1,
        "InstanceNumber": 1,
        "Manufacturer": "Mandiscan",
        "ManufacturerModelName": "Phantom",
        "ImageType": ["ORIGINAL", "PRIMARY"],
        "PresentationIntentType": "FOR PRESENTATION",
        "BodyPartExamined": "JAW",
        "AnatomicRegionSequence": [region],
        "ImageLaterality": "B",
        "PatientOrientation": ["L", "F"],
        "DetectorType": "",
        "PositionerType": "",
        "AcquisitionContextSequence": [],
        "ImagerPixelSpacing": [DSfloat(round(phantom.mm_per_px * MAGNIFICATION, 8))] * 2,
        "EstimatedRadiographicMagnificationFactor": MAGNIFICATION,
        "PixelIntensityRelationship": "LOG",
        "PixelIntensityRelationshipSign": -1,
        "RescaleIntercept": 0,
        "RescaleSlope": 1,
        "RescaleType": "US",
        "WindowCenter": 128,
        "WindowWidth": 256,
        "PresentationLUTShape": "IDENTITY",
        "LossyImageCompression": "00",
        "BurnedInAnnotation": "NO",
    }
    dataset = dataset_of(**attributes)
    dataset.set_pixel_data(phantom.pixels, "MONOCHROME2", 8)
    return dataset
