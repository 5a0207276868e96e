"""One phantom scan in each form in which real ones arrive. A form gives a list of files' bytes."""

import random
import zipfile
from dataclasses import replace
from functools import cache

import imagecodecs
import numpy as np
from pydicom import Dataset, uid

from mandiscan.phantoms.cbct import Lesion, draw_jaw
from mandiscan.phantoms.cbct_series import series_datasets
from tests.support import forms
from tests.support.forms import changed, zipped
from tests.support.instances import as_bytes


@cache
def clean():
    """It has a sclerotic region on the left."""
    volume = draw_jaw(voxel_mm=0.8, lesions=[Lesion("sclerotic", arch_mm=35, size_mm=10)]).volume
    return replace(volume, voxels=volume.voxels.clip(-1024, 3000))


def small():
    """A piece of it, for tests that need no anatomy."""
    return replace(clean(), voxels=clean().voxels[10:46, 10:50, 50:94].copy())


def series(volume, **attributes):
    return [changed(dataset, **attributes) for dataset in series_datasets(volume)]


def files(datasets):
    return [as_bytes(dataset) for dataset in datasets]


def stored_as(volume, axes=(0, 1, 2), flip=()):
    """The same patient, with the array's axes reversed and reordered."""
    to_patient_mm = volume.to_patient_mm.copy()
    for axis in flip:
        to_patient_mm[:, 3] += to_patient_mm[:, axis] * (volume.voxels.shape[axis] - 1)
        to_patient_mm[:, axis] *= -1
    voxels = np.ascontiguousarray(np.flip(volume.voxels, flip).transpose(axes))
    return replace(volume, voxels=voxels, to_patient_mm=to_patient_mm[:, [*axes, 3]])


def item(**attributes):
    return [changed(Dataset(), **attributes)]


def multi_frame(volume, *, orientation="shared", positions=True, **attributes):
    """Enhanced CT. `orientation` is "shared", "per_frame" or None."""
    slices = series(volume)
    dataset = slices[0]
    plane = {"PlaneOrientationSequence": item(ImageOrientationPatient=dataset.ImageOrientationPatient)}
    dataset.SharedFunctionalGroupsSequence = item(
        PixelMeasuresSequence=item(PixelSpacing=dataset.PixelSpacing, SliceThickness=dataset.SliceThickness),
        **(plane if orientation == "shared" else {}),
    )
    dataset.PerFrameFunctionalGroupsSequence = [
        item(
            PlanePositionSequence=item(ImagePositionPatient=one.ImagePositionPatient) if positions else None,
            **(plane if orientation == "per_frame" else {}),
        )[0]
        for one in slices
    ]
    dataset.set_pixel_data(volume.voxels, "MONOCHROME2", 16)
    moved = dict.fromkeys(
        ["PixelSpacing", "SliceThickness", "ImageOrientationPatient", "ImagePositionPatient"]
    )
    return changed(dataset, **{"SOPClassUID": uid.EnhancedCTImageStorage, **moved, **attributes})


def beside(slices, other):
    """Another series of the same study."""
    return changed(
        other, **{key: slices[0][key].value for key in ("PatientID", "PatientName", "StudyInstanceUID")}
    )


def dose_report():
    report = item(
        SOPClassUID=uid.XRayRadiationDoseSRStorage, SOPInstanceUID=uid.generate_uid(), Modality="SR"
    )[0]
    report.ensure_file_meta()
    report.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    return changed(report, ValueType="CONTAINER", ContentSequence=item(TextValue="4 mGy"))


def cd_export(volume):
    slices = files(series(volume))
    return forms.cd_clutter() | {f"DICOM/ST1/SE{n % 2}/IM{n}": data for n, data in enumerate(slices)}


def _with(volume, others):
    slices = series(volume)
    return files([*(beside(slices, other) for other in others), *slices])


def _scout_in_the_series(volume):
    slices = series(volume)
    scout = series(stored_as(volume, (2, 0, 1)), ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])[5]
    return files([changed(beside(slices, scout), SeriesInstanceUID=slices[0].SeriesInstanceUID), *slices])


def _each(volume, **makers):
    slices = series(volume)
    return files(changed(one, **{k: make(n) for k, make in makers.items()}) for n, one in enumerate(slices))


def _values(volume, voxels, **attributes):
    return files(series(replace(volume, voxels=voxels), **attributes))


def _rescale_differs(volume):
    numbers = np.arange(len(volume.voxels))
    slopes, intercepts = 1 / (1 + numbers % 2), -1024 - 100 * (numbers % 5)
    voxels = ((volume.voxels.T - intercepts) / slopes).T.astype(np.uint16, order="C")
    volume = replace(volume, voxels=voxels)
    return _each(volume, RescaleSlope=lambda n: slopes[n], RescaleIntercept=lambda n: int(intercepts[n]))


def _sent_twice(volume):
    slices = files(series(volume))
    return slices + slices[8:11]


def _jittered(volume):
    """Positions and directions rounded differently in each file."""
    slices = series(volume)
    for number, one in enumerate(slices):
        one.ImageOrientationPatient = [1, 1e-5 * (number % 2), 0, 0, 1, 0]
        one.ImagePositionPatient[2] = round(one.ImagePositionPatient[2] + 0.01 * (number % 5 == 2), 2)
    return files(slices)


def _named_against_position(volume):
    return [zipped({f"{999 - n}.dcm": data for n, data in reversed(list(enumerate(files(series(volume)))))})]


def _plain_multi_frame(volume):
    dataset = series(volume, ImageOrientationPatient=None, ImagePositionPatient=None, Modality="OT")[0]
    dataset.set_pixel_data(volume.voxels, "MONOCHROME2", 16)
    return files([changed(dataset, SOPClassUID=uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage)])


def _unsigned(volume):
    return replace(volume, voxels=(volume.voxels + 1024).astype(np.uint16))


_DERIVED = {"ImageType": ["DERIVED", "SECONDARY"]}

FORMS = {
    "separate_files": lambda v: files(series(v)),
    "shuffled": lambda v: random.Random(0).sample(files(series(v)), len(v.voxels)),
    "zip": lambda v: [zipped(files(series(v)))],
    "stored_zip": lambda v: [zipped(files(series(v)), zipfile.ZIP_STORED)],
    "zip_in_a_zip": lambda v: [zipped([zipped(files(series(v)))])],
    "cd_export": lambda v: [zipped(cd_export(v))],
    "names_against_position": _named_against_position,
    "instance_numbers_against_position": lambda v: _each(v, InstanceNumber=lambda n: 999 - n),
    "a_series_uid_for_each_slice": lambda v: _each(v, SeriesInstanceUID=lambda n: f"1.2.{n}"),
    "rounded_positions": _jittered,
    "wrong_slice_thickness": lambda v: files(series(v, SliceThickness=5)),
    "decimal_comma": lambda v: [forms.with_comma(data, "0.8") for data in files(series(v))],
    "labelled_ot": lambda v: files(series(v, Modality="OT", SOPClassUID=uid.SecondaryCaptureImageStorage)),
    "no_file_meta": lambda v: [forms.without_file_meta(one, implicit_vr=True) for one in series(v)],
    "jpeg_ls": lambda v: [
        forms.compressed(one, uid.JPEGLSLossless, imagecodecs.jpegls_encode) for one in series(_unsigned(v))
    ],
    "head_first": lambda v: files(series(stored_as(v, flip=(0,)))),
    "mirrored": lambda v: files(series(stored_as(v, flip=(2,)))),
    "turned_180": lambda v: files(series(stored_as(v, flip=(1, 2)))),
    "turned_90": lambda v: files(series(stored_as(v, (0, 2, 1), flip=(1,)))),
    "coronal": lambda v: files(series(stored_as(v, (1, 0, 2), flip=(0,)))),
    "sagittal": lambda v: files(series(stored_as(v, (2, 0, 1), flip=(0, 2)))),
    "enhanced_shared_orientation": lambda v: files([multi_frame(stored_as(v, flip=(0, 2)))]),
    "enhanced_orientation_per_frame": lambda v: files(
        [multi_frame(stored_as(v, flip=(2,)), orientation="per_frame")]
    ),
    "enhanced_without_orientation": lambda v: files([multi_frame(stored_as(v, flip=(0,)), orientation=None)]),
    "multi_frame_with_one_position": lambda v: files(
        [multi_frame(v, positions=False, ImagePositionPatient=v.to_patient_mm[:3, 3].tolist())]
    ),
    "enhanced_deflated": lambda v: [forms.in_syntax(multi_frame(v), uid.DeflatedExplicitVRLittleEndian)],
    "enhanced_rle_in_a_zip": lambda v: [
        zipped([forms.compressed(multi_frame(v), uid.RLELossless, forms.rle, has_bot=False)])
    ],
    "with_a_scout": _scout_in_the_series,
    "with_a_dose_report": lambda v: _with(v, [dose_report()]),
    "with_a_short_second_series": lambda v: _with(v, series(replace(v, voxels=v.voxels[:5] // 2))),
    "with_a_longer_coronal_series": lambda v: _with(v, series(stored_as(v, (1, 0, 2)), **_DERIVED)),
    "with_a_derived_axial_series": lambda v: _with(v, series(replace(v, voxels=v.voxels // 9), **_DERIVED)),
    "with_a_panoramic_reconstruction": lambda v: _with(v, [forms.dataset(Modality="CT", **_DERIVED)]),
    "name_written_two_ways": lambda v: _each(v, PatientName=lambda n: "DOE^JANE^^" if n else "Jane Doe"),
    "slices_sent_twice": _sent_twice,
    "unsigned_with_intercept": lambda v: files(series(_unsigned(v), RescaleIntercept=-1024)),
    "eight_bit": lambda v: _values(v, ((v.voxels + 1024) // 16).astype(np.uint8)),
    "negative_slope": lambda v: _values(v, -v.voxels, RescaleSlope=-1),
    "monochrome1": lambda v: _values(
        v, (3000 - v.voxels).astype(np.uint16), PhotometricInterpretation="MONOCHROME1"
    ),
    "rescale_differs_by_slice": _rescale_differs,
}
# These say nothing of where the scan lies, so only its origin differs.
UNPLACED_FORMS = {
    "enhanced_with_only_a_thickness": lambda v: files([multi_frame(v, orientation=None, positions=False)]),
    "multi_frame_with_only_a_thickness": _plain_multi_frame,
    "instance_numbers_only": lambda v: files(series(v, ImagePositionPatient=None))[::-1],
    "one_position_for_all_slices": lambda v: files(series(v, ImagePositionPatient=[0, 0, 0]))[::-1],
    "slice_location_only": lambda v: _each(
        v,
        ImagePositionPatient=lambda n: None,
        SliceLocation=lambda n: round(0.8 * n, 3),
        InstanceNumber=lambda n: 1,
    ),
}


def padded(volume, value, *, declared):
    """With the corners outside a round field of view."""
    rows, columns = np.ogrid[-1 : 1 : volume.voxels.shape[1] * 1j, -1 : 1 : volume.voxels.shape[2] * 1j]
    outside = np.hypot(rows, columns) > 1.15
    slices = series(replace(volume, voxels=np.where(outside, np.int16(value), volume.voxels)))
    for one in slices if declared else []:
        one.add_new("PixelPaddingValue", "SS", value)
    return files(slices)
