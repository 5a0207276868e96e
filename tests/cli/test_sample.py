import subprocess

import pytest
from click.testing import CliRunner

from mandiscan import analyse
from mandiscan_cli.main import main
from tests.support.outside import program


def sample(*arguments):
    return CliRunner().invoke(main, ["sample", *map(str, arguments)])


def test_the_sample_is_calibrated_and_has_the_width_asked_for(tmp_path):
    assert sample(tmp_path / "thin.dcm", "--width-mm", 2.4).exit_code == 0
    result = analyse(tmp_path / "thin.dcm")
    assert (result.scale.source, result.diagnosis.label, result.warnings) == (
        "dicom",
        "low_bmd_suspected",
        [],
    )
    assert result.mcw.mm == pytest.approx(2.4, abs=0.15)


def test_the_sample_is_valid_dicom(tmp_path):
    sample(tmp_path / "sample.dcm")
    report = subprocess.run(
        [program("dciodvfy"), tmp_path / "sample.dcm"], capture_output=True, text=True
    ).stderr
    assert "DXImageForPresentation" in report
    assert "Error" not in report


def test_an_existing_file_is_not_overwritten(tmp_path):
    (tmp_path / "patient.dcm").write_bytes(b"a real study")
    assert "already exists" in sample(tmp_path / "patient.dcm").output
    assert (tmp_path / "patient.dcm").read_bytes() == b"a real study"


@pytest.mark.parametrize(("name", "kind"), [("jaw.dcm", "panoramic"), ("jaw.zip", "cbct")])
def test_the_name_picks_the_kind_and_an_earlier_sample_is_replaced(tmp_path, name, kind):
    assert [sample(tmp_path / name).exit_code for _ in range(2)] == [0, 0]
    assert analyse(tmp_path / name).kind == kind
