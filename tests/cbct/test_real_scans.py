"""The public scans: a short form of benchmarks/cbct.py."""

from functools import cache

import numpy as np
import pytest

from benchmarks.cbct import arches_inside, result_of
from benchmarks.cbct_scans import SCANS, insert, load_scan
from mandiscan import Refusal, analyse
from mandiscan.cbct.pipeline import flatten_body

scan = cache(load_scan)


@pytest.mark.parametrize(
    ("name", "slices"), [("vatech", (19, 34)), ("jpeg-stack", (46, 101)), ("ct-visible-human", (12, 18))]
)
def test_a_real_jaw_is_cleared_on_its_body_alone(real_data, name, slices):
    result = result_of(scan(real_data / "cbct" / name))
    assert result.diagnosis.label == "no_bone_changes"
    assert slices[0] <= result.slices_analysed <= slices[1]


@pytest.mark.parametrize("name", SCANS)
@pytest.mark.parametrize(
    "kind", ["dense marrow", "dense socket", "lysis with breach", "smallest breach", "diffuse sclerosis"]
)
def test_a_lesion_in_a_real_jaw_is_found(real_data, name, kind):
    lesion = insert(flatten_body(scan(real_data / "cbct" / name)), kind, np.random.default_rng(0))
    regions = result_of(lesion.volume).regions
    true = [region for region in regions if lesion.is_found_by(region)]
    assert {region.side for region in true} == set(lesion.centres_mm)
    assert len(regions) - len(true) <= 1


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


def test_the_centreline_stays_in_real_arches(real_data):
    files = sorted((real_data / "cbct" / "mandible-shapes").glob("*.nrrd"))[::7]
    assert np.mean([inside for file in files for inside in arches_inside(file)]) >= 0.95
