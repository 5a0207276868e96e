"""CBCT cohorts: scans with labelled regions, or tables of lines."""

import numpy as np
import pytest

from benchmarks.leakage import mean_aucs
from mandiscan import cbct
from mandiscan.cohorts.evaluation import Tuning, evaluate, train
from mandiscan.phantoms.cbct import Lesion, draw_jaw
from mandiscan.phantoms.cbct_series import write_series
from mandiscan.schemas.errors import Refusal
from tests.support.cohorts import load_rows, run, write_table

CENTRE = ("x_mm", "y_mm", "z_mm")


def scan(folder, seed, *lesions):
    """Writes a scan, and returns its rows."""
    jaw = draw_jaw(seed, voxel_mm=1, lesions=lesions)
    write_series(jaw.volume, folder / f"{seed}.zip")
    whole = {"file": folder / f"{seed}.zip", "patient_id": seed}
    return [whole | {"label": "Normal appearing" if lesions else "healthy"}] + [
        whole | {"label": lesion.type, "radius_mm": 4} | dict(zip(CENTRE, centre_mm, strict=True))
        for lesion, centre_mm in zip(lesions, jaw.centres_mm, strict=True)
    ]


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scans")
    rows = [row for seed in range(10) for row in scan(folder, seed)]
    for seed in range(10, 20):
        side = 1 if seed % 2 else -1
        # Not always opposite each other, or a model would learn that whatever faces dense bone is lytic.
        dense = Lesion("sclerotic", side * (3 * seed - 12), 10)
        rows += scan(folder, seed, dense, Lesion("lytic", -side * 35, 10))
    return rows


@pytest.fixture(scope="module")
def cohort(rows, tmp_path_factory):
    astray = rows[-1] | {"x_mm": 300}
    return load_rows(tmp_path_factory.mktemp("table"), [*rows, astray, rows[-1]])


def line_rows(names, labels=("healthy", "sclerotic")):
    rng = np.random.default_rng(0)
    return [
        {"patient_id": line // 12, "label": labels[line // 12 % 2]}
        | dict(zip(names, rng.normal(line // 12 % 2 * 3, 1, len(names)), strict=True))
        for line in range(240)
    ]


def test_the_papers_svms_ranking_and_groups(cohort):
    found, _ = evaluate(cohort, Tuning())
    assert list(found.models) == ["svm", "svm_4", "svm_3", "svm_8"]
    assert found.models["svm"].auc > 0.95
    assert all(0.8 < found.models[name].auc < found.models["svm"].auc for name in ("svm_4", "svm_3", "svm_8"))
    assert all(figures.specificity > 0.98 for figures in found.models.values())
    assert set(found.importance) == {*cbct.PAPER_FEATURES, *cbct.CONTEXT_FEATURES}

    groups = found.groups
    assert groups["necrotic"].mean["mean"] < groups["healthy"].mean["mean"] < groups["sclerotic"].mean["mean"]
    assert groups["sclerotic"].p["mean"] < 0.001
    assert groups["normal-appearing"].rows > groups["diseased"].rows
    assert found.rows == groups["healthy"].rows + groups["diseased"].rows


def test_a_region_that_labels_no_line_is_listed(cohort):
    assert [(each.row, each.code) for each in cohort.unmeasured] == [
        (42, "region_outside_jaw"),
        (43, "region_covered"),
    ]


def test_a_cohort_of_scans_changes_the_verdict(rows, clinic, tmp_path):
    """This site's only disease is lysis: to it, dense bone is a harmless island."""
    own = [row | {"label": "necrotic" if row["label"] == "lytic" else "healthy"} for row in rows]
    file = tmp_path / "own.json"
    run("train", write_table(tmp_path / "scans.csv", own), "--name", "own", "-o", file, "--workers", 1)
    dense, hollow = (
        scan(tmp_path, seed, Lesion(type, 35, 10))[0]["file"].read_bytes()
        for seed, type in [(30, "sclerotic"), (31, "lytic")]
    )
    assert clinic.analyse(dense)["result"]["diagnosis"]["label"] == "bone_changes_suspected"

    assert clinic.client().post("/v1/models", content=file.read_bytes()).status_code == 201
    assert clinic.client().post("/v1/models/own/activate").json()["active"]
    diagnosis = clinic.analyse(dense)["result"]["diagnosis"]
    assert (diagnosis["label"], diagnosis["model"]["name"]) == ("no_bone_changes", "own")
    assert "20 patients" in diagnosis["model"]["trained_on"]
    regions = clinic.analyse(hollow)["result"]["regions"]
    assert [(region["type"], region["side"]) for region in regions] == [("lytic", "left")]


def test_a_table_of_lines_trains_the_svms_whose_features_it_has(tmp_path):
    eight = load_rows(tmp_path, line_rows(cbct.PAPER_FEATURES))
    assert train(eight, Tuning(), classifier="svm_3").feature_names == ("mean", "median", "mode")
    four = load_rows(tmp_path, line_rows(cbct.PAPER_FEATURES[:4]))
    assert train(four, Tuning()).kind == "cbct"
    with pytest.raises(Refusal, match="can train svm, svm_4, but not svm_8"):
        train(four, Tuning(), classifier="svm_8")


@pytest.mark.parametrize(("ill", "well"), [(7, 8), (5, 5)])
def test_a_cohort_as_small_as_the_papers(tmp_path, ill, well):
    lines = line_rows(cbct.PAPER_FEATURES)
    kept = [row for row in lines if row["patient_id"] // 2 < (well if row["label"] == "healthy" else ill)]
    cohort = load_rows(tmp_path, kept)
    found, _ = evaluate(cohort, Tuning())
    assert [each.positive for each in found.patient_scores] == [True] * ill + [False] * well
    assert found.models["svm"].intervals["auc"][0] < 0.9 < found.models["svm"].auc
    assert "fewer than ten patients" in train(cohort, Tuning()).card.caveat


def test_normal_appearing_bone_is_no_class(tmp_path):
    with pytest.raises(Refusal, match="only one class"):
        load_rows(tmp_path, line_rows(cbct.PAPER_FEATURES, ("normal-appearing", "sclerotic")))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"label": "sclerotc"}, "label is 'sclerotc'. Write one of healthy, sclerotic"),
        ({"radius_mm": ""}, "radius_mm is empty"),
        ({"radius_mm": 0}, "radius_mm must be above 0"),
        ({"kind": "panoramic"}, "kind is 'panoramic', and the rest of the cohort is cbct"),
    ],
)
def test_a_faulty_region_is_named(rows, tmp_path, change, cause):
    with pytest.raises(Refusal, match=f"Row 41: {cause}"):
        load_rows(tmp_path, [*rows[:-1], rows[-1] | change])


def test_misnamed_region_columns_do_not_label_whole_jaws(rows, tmp_path):
    misnamed = [{name.removesuffix("_mm"): cell for name, cell in row.items()} for row in rows]
    with pytest.raises(Refusal, match="Column 'radius': a region's columns are x_mm"):
        load_rows(tmp_path, misnamed)


def test_lines_labelled_0_and_1_are_not_taken_for_radiographs(tmp_path):
    with pytest.raises(Refusal, match="Write one of healthy, sclerotic"):
        load_rows(tmp_path, line_rows(cbct.PAPER_FEATURES, (0, 1)))


def test_only_a_split_by_line_finds_disease_in_grey_offsets():
    aucs = mean_aucs(lots=1)
    assert aucs.pop(("stored", "line")) > 0.98
    assert max(aucs.values()) < 0.6
