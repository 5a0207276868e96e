"""`evaluate`, `train` and `overlay`, as a notebook calls them."""

import io
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from pydantic import ValidationError

import mandiscan
from mandiscan.classifiers.model import load_model
from mandiscan.phantoms.panoramic import draw_panoramic
from tests.support.cohorts import feature_rows, run, write_table


@pytest.fixture
def table(tmp_path):
    return write_table(tmp_path / "dxa.csv", feature_rows(20))


def test_evaluate_gives_what_the_command_prints(table, tmp_path):
    report = mandiscan.evaluate(str(table), seed=3)
    assert report.models["svm"].auc > 0.9
    assert str(report) in run("evaluate", table, "--seed", 3, "--plots", tmp_path).stdout


def test_train_gives_the_commands_model_from_any_form_of_the_table(table, tmp_path):
    run("train", table, "--name", "own", "-o", tmp_path / "own.json")
    with table.open() as file:
        for form in (table, table.read_bytes(), io.StringIO(table.read_text()), file):
            assert mandiscan.train(form, name="own") == load_model(tmp_path / "own.json")


def test_train_warns_of_rows_that_it_left_out(table):
    with pytest.warns(UserWarning, match=r"no T-score or label, which are left out: 1 \(row 22\)"):
        mandiscan.train(table.read_bytes() + b"Q,,3,0,0,0")


@pytest.mark.parametrize("option", [{"name": "My Model"}, {"tscore": -1}, {"site": "wrist"}])
def test_a_bad_option_is_refused_before_the_table_is_read(option):
    with pytest.raises(ValidationError):
        mandiscan.train("absent.csv", **option)


def test_the_overlay_is_a_picture_with_the_trace_in_colour(tmp_path):
    Image.fromarray(draw_panoramic(2.4, mm_per_px=0.16).pixels).save(tmp_path / "jaw.png")
    pixels = np.asarray(mandiscan.overlay(tmp_path / "jaw.png", mm_per_px=0.16))
    assert 0.001 < (np.ptp(pixels, axis=2) > 50).mean() < 0.2


def test_the_table_reader_loads_no_imaging_library():
    code = "import sys, mandiscan.cohorts.classes; assert not {'cv2', 'scipy', 'PIL'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
