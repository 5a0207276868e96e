"""The public scans: a short form of benchmarks/cbct.py. The shipped SVM has seen their lines."""

from functools import cache

import numpy as np
import pytest

from benchmarks.cbct import is_real, result_of
from benchmarks.cbct_lesions import insert
from benchmarks.cbct_scans import SCANS, TOO_COARSE, load_scan, tilted
from mandiscan import Refusal, analyse
from mandiscan.cbct.verdict import scan_verdict
from mandiscan.classifiers.catalogue import built_in_model
from training.cbct import svm

scan_of = cache(load_scan)


@pytest.mark.parametrize("name", SCANS)
def test_a_real_jaw_has_no_false_region(real_data, name):
    scan = scan_of(real_data, name)
    findings = result_of(scan.volume)
    assert all(is_real(scan, region) for region in findings.regions)
    assert findings.coverage.enough == (name != TOO_COARSE)


def test_the_real_dense_focus_is_found_at_a_tilt_too(real_data):
    scan = scan_of(real_data, "dense-focus")
    for volume, move in [(scan.volume, None), tilted(scan, scan.volume, (-15, 10, 10))]:
        (region,) = result_of(volume).regions
        assert is_real(scan, region, move)
        assert region.length_mm == pytest.approx(8, rel=1 / 3)


@pytest.mark.parametrize(
    ("name", "kind", "size_mm"),
    [
        ("vatech", "dense", 8),
        ("few-teeth", "crater", 10),
        ("few-teeth", "sequestrum", 16),
        ("dentate-coarse", "hole", 24),
        ("atrophic-implants", "hole", 20),
    ],
)
def test_a_lesion_in_a_real_jaw_is_found_at_its_size(real_data, name, kind, size_mm):
    scan = scan_of(real_data, name)
    volume, lesion = insert(scan, scan.volume, kind, size_mm, np.random.default_rng(0))
    (region,) = result_of(volume).regions
    assert lesion.is_sized_by(region)
    assert region.sequestrum == (kind == "sequestrum")
    assert region.crest or kind != "crater"


def test_small_craters_under_the_molars_are_not_taken_for_healing_sockets(real_data):
    scan, rng = scan_of(real_data, "few-teeth"), np.random.default_rng(7)
    craters = [insert(scan, scan.volume, "crater", 8, rng) for _ in range(5)]
    assert sum(any(map(lesion.is_sized_by, result_of(volume).regions)) for volume, lesion in craters) >= 4


def test_a_pocket_of_fatty_marrow_is_no_region_at_a_tilt(real_data):
    scan = scan_of(real_data, "dentate-coarse")
    assert result_of(tilted(scan, scan.volume, (0, 20, 0))[0]).regions == []


def test_thick_slices_are_inconclusive_but_show_a_large_hole(real_data):
    scan = scan_of(real_data, TOO_COARSE)
    holed, lesion = insert(scan, scan.volume, "hole", 22, np.random.default_rng(0))
    assert scan_verdict(result_of(scan.volume)).label == "inconclusive"
    assert any(map(lesion.is_found_by, result_of(holed).regions))


def test_slices_at_tooth_level_are_refused(real_data):
    files = sorted((real_data / "cbct" / "sirona-slices").iterdir())
    assert files
    for file in files:
        with pytest.raises(Refusal, match="mandib"):
            analyse(file)


def test_the_maxilla_is_refused(real_data):
    files = sorted((real_data / "cbct" / "vatech").iterdir())[:45]
    with pytest.raises(Refusal, match="upper jaw"):
        analyse(files)


def test_the_training_recipe_makes_a_model_like_the_shipped_one(real_data, monkeypatch):
    monkeypatch.setattr(svm, "COPIES", 3)
    monkeypatch.setattr(svm, "TILTS", 0)
    monkeypatch.setattr(svm, "harsher_copies", lambda scan: ())
    model = svm.build_model(svm.training_lines([scan_of(real_data, "vatech")]))
    shipped, unseen = built_in_model("cbct", None), scan_of(real_data, "dense-focus")
    assert (model.feature_names, model.threshold) == (shipped.feature_names, shipped.threshold)
    assert any(is_real(unseen, region) for region in result_of(unseen.volume, model).regions)
