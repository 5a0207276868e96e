import highdicom
import nibabel
import numpy as np
import pytest
from click.testing import CliRunner

from mandiscan_cli.main import main
from tests.support import scans
from tests.support.service import panoramic_dicom
from tests.support.volume_files import nrrd_file


@pytest.mark.parametrize("command", [["analyse", "--workers", "1"], ["submit"]])
def test_a_scan_gets_its_masks_and_a_second_run_passes_them_over(command, clinic, tmp_path):
    (tmp_path / "jaw.nrrd").write_bytes(nrrd_file(scans.clean()))
    (tmp_path / "pan.dcm").write_bytes(panoramic_dicom())
    environment = {"MANDISCAN_URL": clinic.url, "MANDISCAN_API_KEY": clinic.key("submit")}

    for _ in range(2):
        ran = CliRunner().invoke(main, [*command, str(tmp_path), "--masks", str(tmp_path)], env=environment)
        assert "2 of 2 inputs" in ran.stdout

    names = sorted(path.name for path in tmp_path.iterdir())
    assert names == ["jaw.nrrd", "jaw.nrrd.mask.nii.gz", "jaw.nrrd.seg.dcm", "pan.dcm"]
    mask, seg = nibabel.load(tmp_path / names[1]), highdicom.seg.segread(tmp_path / names[2])
    assert mask.shape == scans.clean().voxels.shape[::-1]
    assert np.count_nonzero(mask.dataobj) == seg.pixel_array.sum() > 0
