"""Whole phantom scans."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from mandiscan import Refusal, analyse
from mandiscan.cbct import PAPER_FEATURES
from mandiscan.cbct.block import scaling, transform
from mandiscan.cbct.evidence import Evidence
from mandiscan.cbct.pipeline import line_table, measure_scan
from mandiscan.classifiers.catalogue import built_in_model
from mandiscan.cohorts.fitting import fit_svm
from mandiscan.judging.judge import judge
from mandiscan.phantoms.cbct import Lesion, draw_jaw, write_sample
from mandiscan.schemas.header import Patient
from mandiscan.schemas.results.findings import Caution

DENSE = Lesion("sclerotic", 36, 9)


@cache
def jaw(*lesions, seed=0, voxel_mm=0.8, **more):
    return draw_jaw(seed, voxel_mm=voxel_mm, lesions=lesions, **more)


def result_of(volume, model=None, **changes):
    return judge(measure_scan(replace(volume, **changes), model)[0], Patient(), model)


def findings(result):
    return [(region.type, region.side) for region in result.regions]


def refusal_of(volume, **changes):
    with pytest.raises(Refusal) as caught:
        result_of(volume, **changes)
    return caught.value.code


@pytest.mark.parametrize(("seed", "teeth"), [(0, True), (1, True), (2, True), (3, False), (4, False)])
def test_a_healthy_jaw_is_cleared(seed, teeth):
    result = result_of(jaw(seed=seed, teeth=teeth).volume)
    assert (result.diagnosis.label, result.diagnosis.refer) == ("no_bone_changes", False)
    assert result.diagnosis.model.simulated
    assert "maxilla" in result.diagnosis.summary
    assert 20 < result.slices_analysed * 0.8 < 64
    assert 0.3 < result.cortex_share < 0.75


@pytest.mark.parametrize(
    ("lesion", "side", "place"),
    [
        (DENSE, "left", "molar"),
        (Lesion("sclerotic", -24, 5, height_mm=9), "right", "premolar"),
        (Lesion("lytic", -40, 10, across_mm=4), "right", "molar"),
        (Lesion("lytic", 22, 11, breach=False), "left", "premolar"),
    ],
)
def test_a_lesion_is_found_where_it_is(lesion, side, place):
    phantom = jaw(lesion)
    result = result_of(phantom.volume)
    (region,) = result.regions
    assert (region.type, region.side, region.place) == (lesion.type, side, place)
    assert region.cortical_breach == (lesion.across_mm > 0)
    assert np.linalg.norm(np.subtract(region.centre_mm, phantom.centres_mm[0])) < 3 + lesion.across_mm
    assert region.length_mm == pytest.approx(lesion.size_mm, abs=4)
    assert result.diagnosis.refer
    assert "not a diagnosis" in result.diagnosis.summary


def test_sclerosis_on_both_sides_does_not_cancel():
    both = (Lesion("sclerotic", side * 30, 24, length_mm=50, density=0.8) for side in (-1, 1))
    assert set(findings(result_of(jaw(*both).volume))) == {("sclerotic", "left"), ("sclerotic", "right")}


@pytest.mark.parametrize("size_mm", [19, 30])
def test_a_defect_through_both_plates_is_lytic_and_has_its_size(size_mm):
    (region,) = result_of(jaw(Lesion("lytic", -35, size_mm, height_mm=14)).volume).regions
    assert (region.type, region.side, region.cortical_breach) == ("lytic", "right", True)
    assert region.length_mm == pytest.approx(size_mm, rel=1 / 3)


def test_a_crater_in_a_toothless_ridge_is_named():
    result = result_of(jaw(Lesion("lytic", 34, 12, height_mm=17), seed=3, teeth=False).volume)
    assert [(region.type, region.crest) for region in result.regions] == [("lytic", True)]
    assert "a crater in the crest" in result.diagnosis.summary


def test_a_loose_fragment_is_part_of_its_hole():
    result = result_of(jaw(Lesion("lytic", 34, 16), Lesion("sclerotic", 34, 5)).volume)
    assert [(region.type, region.sequestrum) for region in result.regions] == [("lytic", True)]
    assert "sequestrum" in result.diagnosis.summary


@settings(max_examples=6)
@given(gain=st.floats(0.2, 5), offset=st.integers(-3000, 8000))
def test_grey_scale_changes_nothing(gain, offset):
    volume = jaw(DENSE).volume
    (clean,) = result_of(volume).regions
    (region,) = result_of(volume, voxels=np.rint(volume.voxels * gain + offset).astype(np.int32)).regions
    assert region.centre_mm == pytest.approx(clean.centre_mm, abs=1.1)
    assert region.score == pytest.approx(clean.score, abs=0.02)


@pytest.mark.parametrize("degrees", [-40, 25])
def test_a_turned_head_keeps_its_sides(degrees):
    volume = jaw(DENSE).volume
    turned = ndimage.rotate(volume.voxels, degrees, (1, 2), order=1, cval=-2000)
    assert findings(result_of(volume, voxels=turned)) == [("sclerotic", "left")]


def test_slices_that_run_head_first_are_turned_over():
    volume = jaw(DENSE).volume
    result = result_of(volume, voxels=volume.voxels[::-1])
    assert findings(result) == [("sclerotic", "left")]
    assert "upside_down" in [warning.code for warning in result.warnings]


def test_a_toothless_jaw_with_its_border_cut_off_is_not_turned_over():
    volume = jaw(seed=3, teeth=False).volume
    assert "upside_down" not in [w.code for w in result_of(volume, voxels=volume.voxels[18:]).warnings]


def test_a_small_field_shows_a_lesion_but_clears_nobody():
    field = np.s_[:, 22:82, 92:150]
    sick, healthy = (result_of(p.volume, voxels=p.volume.voxels[field]) for p in (jaw(DENSE), jaw()))
    assert findings(sick) == [("sclerotic", "left")]
    assert healthy.diagnosis.label == "inconclusive"
    assert healthy.coverage.right_mm == 0


def test_one_slice_shows_a_lesion_but_clears_nobody():
    level = round(jaw(DENSE).centres_mm[0][2] / 0.8) + 2  # above the canal
    sick, healthy = (
        result_of(p.volume, voxels=p.volume.voxels[level : level + 1]) for p in (jaw(DENSE), jaw())
    )
    assert findings(sick) == [("sclerotic", "left")]
    assert (healthy.diagnosis.label, healthy.slices_analysed) == ("inconclusive", 1)


def test_a_gap_never_gives_a_clean_verdict():
    volume = jaw().volume
    assert refusal_of(volume, missing_slices=(25,)) == "missing_slices"
    assert result_of(volume, missing_slices=(79,)).diagnosis.label == "inconclusive"


def test_an_implant_is_not_sclerosis():
    phantom = jaw(DENSE)
    voxels = jaw().volume.voxels.copy()
    level, row, column = np.argwhere(phantom.truth == 1).mean(axis=0).round().astype(int)
    voxels[level : level + 12, row - 2 : row + 3, column - 2 : column + 3] = 9000
    assert result_of(phantom.volume, voxels=voxels).regions == []


def test_what_has_no_mandibular_body_is_refused():
    volume = jaw().volume
    noise = np.random.default_rng(0).integers(0, 2000, (20, 150, 160), np.int16)
    assert refusal_of(volume, voxels=volume.voxels[56:]) == "no_mandibular_body"  # crowns and rami
    assert refusal_of(volume, voxels=volume.voxels[:12, 80:]) == "not_jaw_scan"  # hyoid and spine
    assert refusal_of(volume, voxels=noise) == "not_jaw_scan"
    assert refusal_of(volume, voxels=noise * 0) == "not_jaw_scan"
    assert refusal_of(volume, spacing_mm=(2, 2, 2)) == "voxels_too_coarse"
    assert refusal_of(volume, spacing_mm=(0.01, 0.01, 0.01)) == "not_jaw_scan"


@settings(max_examples=40)
@given(st.tuples(*(st.tuples(st.integers(0, n - 1), st.integers(1, n)) for n in (60, 80, 130))))
def test_any_crop_gives_a_result_or_a_refusal(box):
    volume = jaw(DENSE).volume
    voxels = volume.voxels[tuple(slice(start, start + size) for start, size in box)]
    try:
        result = result_of(volume, voxels=voxels)
    except Refusal:
        return
    assert result.model_validate_json(result.model_dump_json()) == result  # no NaN
    assert result.diagnosis.label != "no_bone_changes" or min(voxels.shape) > 8


@pytest.mark.parametrize(("seed", "cortex_mm"), [(0, 2.2), (1, 3.5), (2, 5.0), (9, 5.5)])
def test_cortical_width_is_within_a_voxel(seed, cortex_mm):
    width = result_of(jaw(seed=seed, voxel_mm=0.4, cortex_mm=cortex_mm).volume).mcw
    assert width.mm == pytest.approx(cortex_mm, abs=0.4)
    assert width.interval_mm[0] <= cortex_mm <= width.interval_mm[1]


def test_a_plain_tube_without_noise_or_air_is_measured():
    height, y, x = np.ogrid[:40:0.4, :80:0.4, :100:0.4]
    across = np.hypot(np.hypot(x - 50, np.minimum(y - 45, 0)) - 32, np.maximum(y - 65, 0))
    depth = 6 - np.hypot(across, np.maximum(np.abs(height - 20) - 7, 0))
    tube = np.select([depth > 3, depth > 0], [350, 1600], 40).astype(np.int16)
    assert result_of(jaw(voxel_mm=0.4, cortex_mm=2.2).volume, voxels=tube).mcw.mm == pytest.approx(3, abs=0.4)


def test_no_width_without_fine_voxels_and_the_border():
    fine = jaw(voxel_mm=0.4, cortex_mm=2.2).volume
    for result in (result_of(jaw().volume), result_of(fine, voxels=fine.voxels[50:])):
        assert result.mcw is None
        assert "mcw_not_measured" in [warning.code for warning in result.warnings]


@pytest.mark.parametrize("stretch", [(1.4, 1.4, 1.4), (2.5, 1, 1), (0.4, 1, 1)])
def test_a_doubtful_voxel_size_that_makes_no_mandible_is_refused(stretch):
    volume = jaw().volume
    doubted = (Caution(code="voxel_size_doubtful", detail=""),)
    stretched = {
        "spacing_mm": tuple(np.multiply(volume.spacing_mm, stretch)),
        "to_patient_mm": volume.to_patient_mm @ scaling(stretch),
    }
    assert refusal_of(volume, warnings=doubted, **stretched) == "unknown_geometry"
    assert result_of(volume, warnings=doubted).diagnosis.label == "no_bone_changes"


def test_a_jaw_is_found_in_a_large_field():
    volume = jaw(DENSE).volume
    voxels = np.pad(volume.voxels, ((30, 130), (20, 90), (50, 50)), constant_values=-930)
    (region,) = result_of(
        volume, voxels=voxels, to_patient_mm=volume.to_patient_mm @ scaling(1, (-30, -20, -50))
    ).regions
    assert region.centre_mm == pytest.approx(jaw(DENSE).centres_mm[0], abs=2)


def test_the_labels_hold_the_mandible_and_the_lesion_but_no_teeth():
    phantom = jaw(DENSE)
    volume = phantom.volume
    labels = Evidence.from_bytes(measure_scan(volume)[1]).anatomy.labels
    found = labels.at(transform(volume.to_patient_mm, np.argwhere(volume.voxels > -np.inf)), order=0)
    bone, lesion, enamel = (
        each.ravel() for each in (phantom.mandible, phantom.truth > 0, volume.voxels > 2000)
    )
    assert 2 * (bone & (found > 0)).sum() / (bone.sum() + (found > 0).sum()) > 0.85
    assert (found[lesion] == 2).mean() > 2 / 3
    assert (found[enamel] > 0).mean() < 0.05


def test_a_model_on_the_papers_statistics_marks_its_own_regions():
    """It suspects all that is dark, where the network sees nothing."""
    table = line_table(jaw().volume)
    means = table.columns(["mean"])
    scorer = fit_svm(means, means[:, 0] < np.quantile(means, 0.1))
    model = built_in_model("cbct", None).model_copy(update={"feature_names": ("mean",), "scorer": scorer})
    assert {region.type for region in result_of(jaw().volume, model).regions} == {"lytic"}


def test_a_model_gets_the_features_that_it_names():
    phantom, names = jaw(DENSE), ("mode", "mean", "median")
    table = line_table(phantom.volume)
    near = np.linalg.norm(table.points_mm - phantom.centres_mm[0], axis=1) < 3
    own = {
        "name": "own",
        "feature_names": names,
        "scorer": fit_svm(table.columns(names), near),
        "threshold": 0.6,
    }
    model = built_in_model("cbct", None).model_copy(update=own)
    result, evidence = measure_scan(phantom.volume, model)
    seen = Evidence.from_bytes(evidence)
    assert result.marked_by.name == "own"
    assert seen.scores[seen.listed] == pytest.approx(model.scores(table.columns(names)))
    assert list(result.features.model_dump()) == list(PAPER_FEATURES)


def test_progress_only_rises():
    shares = []
    measure_scan(jaw().volume, on_progress=shares.append)
    assert shares == sorted(shares)
    assert (len(set(shares)) > 3, shares[-1]) == (True, 1)


@pytest.mark.parametrize(("name", "lesion"), [("series", True), ("series.zip", False)])
def test_the_sample_is_analysed_from_its_files(tmp_path, name, lesion):
    write_sample(tmp_path / name, lesion=lesion)
    assert findings(analyse(tmp_path / name)) == [("sclerotic", "left")] * lesion
