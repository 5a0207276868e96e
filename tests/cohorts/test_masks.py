"""Lesions that are labelled by a mask."""

from dataclasses import replace

import numpy as np
import pytest

from mandiscan.cohorts.classes import PositiveClass
from mandiscan.cohorts.listing import read_listing
from mandiscan.cohorts.measurement import measure_all
from mandiscan.phantoms.cbct import Lesion, draw_jaw
from mandiscan.schemas.errors import Refusal
from tests.support.volume_files import nifti_gz, nrrd_file

HEADINGS = "file,patient_id,label,x_mm,y_mm,z_mm,radius_mm,Mask file,mask_value"


def listing(folder, *regions):
    rows = (f"scan.nii.gz,P{number},sclerotic,{region}" for number, region in enumerate(regions))
    (folder / "table.csv").write_text("\n".join([HEADINGS, *rows]))
    return read_listing(folder / "table.csv", PositiveClass())


def test_a_mask_labels_the_lines_of_the_same_sphere(tmp_path):
    jaw = draw_jaw(voxel_mm=0.8, lesions=[Lesion("sclerotic", 30, 10)])
    volume, (centre_mm,) = jaw.volume, jaw.centres_mm
    steps, origin = volume.to_patient_mm[:3, :3], volume.to_patient_mm[:3, 3]
    points_mm = np.moveaxis(np.indices(volume.voxels.shape), 0, -1) @ steps.T + origin
    ball = (np.linalg.norm(points_mm - centre_mm, axis=-1) <= 5).astype(np.uint8)
    (tmp_path / "scan.nii.gz").write_bytes(nifti_gz(volume))
    (tmp_path / "ball.nrrd").write_bytes(nrrd_file(replace(volume, voxels=ball), axes=(1, 0, 2), flip=(2,)))
    (tmp_path / "both.nii.gz").write_bytes(nifti_gz(replace(volume, voxels=ball + 1)))
    (tmp_path / "jaw.nii.gz").write_bytes(nifti_gz(replace(volume, voxels=np.ones_like(ball))))
    sphere = ",".join(map(str, [*centre_mm, 5])) + ",,"
    masks = ["ball.nrrd,", "both.nii.gz,2", "both.nii.gz,", "jaw.nii.gz,", "both.nii.gz,7", "table.csv,"]

    measured = measure_all(listing(tmp_path, sphere, *(f",,,,{mask}" for mask in masks)), 1, False)

    by_sphere, by_ball, by_value = (
        {*map(bytes, measured.features[measured.entries == at])} for at in range(3)
    )
    assert by_ball == by_value
    assert len(by_ball & by_sphere) > 0.85 * len(by_ball | by_sphere)
    several, whole, absent, table = measured.unmeasured
    assert "several labels" in several.detail
    assert "whole jaw" in whole.detail
    assert (absent.code, table.code) == ("region_outside_jaw", "unsupported_format")


@pytest.mark.parametrize(
    ("region", "words"),
    [
        (",,,,absent.nii,", "no file"),
        (",,,,,2", "mask is empty"),
        (",,,,scan.nii.gz,1.5", "whole number"),
        ("1,2,3,4,scan.nii.gz,1", "a mask and a sphere"),
    ],
)
def test_a_faulty_row_is_named_before_anything_is_measured(tmp_path, region, words):
    (tmp_path / "scan.nii.gz").touch()
    with pytest.raises(Refusal, match=f"Row 2: .*{words}"):
        listing(tmp_path, region)
