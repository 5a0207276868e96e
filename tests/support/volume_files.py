"""A phantom as NIfTI and NRRD files, written by nibabel and pynrrd."""

import gzip
import io

import nibabel
import nrrd
import numpy as np

FLIP_XY = np.diag([-1.0, -1, 1, 1])


def as_stored(volume, axes=(2, 1, 0), flip=()):
    """The voxels with the fastest axis first, and their transform to DICOM patient mm."""
    voxels, transform = volume.voxels.transpose(axes), volume.to_patient_mm[:, [*axes, 3]].copy()
    for axis in flip:
        transform[:, 3] += transform[:, axis] * (voxels.shape[axis] - 1)
        transform[:, axis] *= -1
    return np.flip(voxels, flip), transform


def nifti(volume, *, values=None, image=nibabel.Nifti1Image, endian="<", mm_per_unit=1, edit=None, **order):
    voxels, transform = as_stored(volume, **order)
    voxels = values(voxels) if values else voxels
    transform[:3] /= mm_per_unit
    header = image.header_class(endianness=endian)
    made = image(voxels, FLIP_XY @ transform, header, dtype=voxels.dtype)
    made.set_qform(made.affine, 1)
    data = made.to_bytes()
    header = image.header_class(data[: header.sizeof_hdr])
    for field, value in (edit or {}).items():
        header[field] = value
    return header.binaryblock + data[header.sizeof_hdr :]


def nifti_gz(volume, **how):
    return gzip.compress(nifti(volume, **how), 1)


def nrrd_file(volume, *, signs=(1, 1, 1), mm_per_unit=1, fields=None, **order):
    voxels, transform = as_stored(volume, **order)
    transform = transform[:3] * np.array(signs)[:, None] / mm_per_unit
    header = {
        "space": "left-posterior-superior",
        "space directions": transform[:, :3].T,
        "space origin": transform[:, 3],
        **(fields or {}),
    }
    file = io.BytesIO()
    nrrd.write(file, voxels, {k: v for k, v in header.items() if v is not None}, compression_level=1)
    return file.getvalue()
