"""mask.nii.gz and seg.dcm, read back by nibabel and highdicom."""

import gzip
import io
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache

import highdicom
import nibabel
import numpy as np
import pytest

from mandiscan.analysis import examine
from mandiscan.cbct.block import Block, scaling, transform
from mandiscan.phantoms.cbct import Lesion, draw_jaw
from mandiscan.reading.source_grid import SourceGrid
from mandiscan.reports.cbct_labels import labelled_slices
from mandiscan.reports.cbct_mask import write_mask
from mandiscan.reports.dicom.seg import render_seg
from mandiscan.reports.subject import Subject
from mandiscan.schemas.options import Options
from tests.support import scans
from tests.support.instances import check_valid
from tests.support.volume_files import FLIP_XY, nifti


@cache
def jaw():
    drawn = draw_jaw(voxel_mm=0.8, lesions=[Lesion("sclerotic", -25, 10)])
    # With an odd number of pixels, frames of single bits begin in the middle of a byte.
    rows, columns = ((size - 1) | 1 for size in drawn.volume.voxels.shape[1:])
    return replace(drawn.volume, voxels=drawn.volume.voxels[:, :rows, :columns]), drawn.centres_mm[0]


def labels_of(*files):
    seen = examine(files, Options())
    mask = nibabel.Nifti1Image.from_bytes(gzip.decompress(write_mask(seen.evidence, seen.result)))
    return mask, render_seg(Subject("a1", datetime.now(UTC), seen.header, seen.result), seen.evidence)


def centre_mm(inside, to_patient_mm):
    return transform(to_patient_mm, np.argwhere(inside).mean(axis=0))


def test_the_labels_of_a_nifti_file_lie_on_its_own_voxels(tmp_path):
    volume, lesion_mm = jaw()
    data = nifti(volume, axes=(1, 0, 2), flip=(0, 2))
    source, (mask, seg) = nibabel.Nifti1Image.from_bytes(data), labels_of(data)

    labels, grey = np.asarray(mask.dataobj), source.get_fdata()
    assert mask.shape == source.shape
    assert mask.affine == pytest.approx(source.affine, abs=1e-4)
    assert np.unique(labels).tolist() == [0, 1, 2]
    assert grey[labels == 2].mean() > grey[labels == 1].mean() > np.percentile(grey, 75)
    assert centre_mm(labels == 2, FLIP_XY @ mask.affine) == pytest.approx(lesion_mm, abs=1.5)
    check_valid(seg, tmp_path)
    placed = highdicom.seg.segread(io.BytesIO(seg)).get_volume(combine_segments=True)
    assert centre_mm(placed.array == 2, placed.affine) == pytest.approx(lesion_mm, abs=1.5)


def test_each_frame_of_the_segmentation_names_its_own_slice(tmp_path):
    volume, lesion_mm = jaw()
    slices = scans.series(scans.stored_as(volume, flip=(2,)), PatientID="P7")
    mask, data = labels_of(*scans.files(slices[::-1]))

    check_valid(data, tmp_path)
    seg = highdicom.seg.segread(io.BytesIO(data))
    assert (seg.PatientID, seg.FrameOfReferenceUID) == ("P7", slices[0].FrameOfReferenceUID)
    assert [segment.SegmentLabel[:19] for segment in seg.SegmentSequence] == [
        "Mandible",
        "Region 1: sclerotic",
    ]
    labels = seg.get_pixels_by_source_instance(
        [each.SOPInstanceUID for each in slices], combine_segments=True, assert_missing_frames_are_empty=True
    )
    to_patient_mm = scans.stored_as(volume, flip=(2,)).to_patient_mm
    assert centre_mm(labels == 2, to_patient_mm) == pytest.approx(lesion_mm, abs=1.5)
    assert np.array_equal(labels[::-1], np.asarray(mask.dataobj).T)  # mirroring turned the slices' normal


def test_frames_of_one_file_are_named_by_their_numbers(tmp_path):
    volume, lesion_mm = jaw()
    source = scans.multi_frame(volume)
    _, data = labels_of(*scans.files([source]))

    check_valid(data, tmp_path)
    labels = highdicom.seg.segread(io.BytesIO(data)).get_pixels_by_source_frame(
        source.SOPInstanceUID,
        range(1, len(volume.voxels) + 1),
        combine_segments=True,
        assert_missing_frames_are_empty=True,
    )
    assert centre_mm(labels == 2, volume.to_patient_mm) == pytest.approx(lesion_mm, abs=1.5)


@pytest.mark.parametrize("voxel_mm", [(0.15, 0.2, 0.3), (2, 0.7, 0.7)])
def test_a_ball_keeps_its_place_and_size_on_any_grid(voxel_mm):
    turn = np.eye(4)
    turn[:2, :2] = [[np.cos(0.3), -np.sin(0.3)], [np.sin(0.3), np.cos(0.3)]]
    distance = np.linalg.norm(np.indices((30, 30, 30)) - 14.5, axis=0)
    labels = Block((distance < 12).astype(np.uint8) + (distance < 6), turn)
    grid = SourceGrid.of(np.divide(40, voxel_mm).astype(int).tolist(), scaling(voxel_mm, -5))

    fine = np.stack([plane.copy() for plane, _ in labelled_slices(labels, grid)])

    for label in (1, 2):
        assert (fine >= label).sum() * np.prod(voxel_mm) == pytest.approx(
            (labels.voxels >= label).sum(), 0.06
        )
        middle_mm = centre_mm(fine >= label, scaling(voxel_mm, -5))
        assert middle_mm == pytest.approx(transform(turn, [14.5] * 3), abs=0.1)
