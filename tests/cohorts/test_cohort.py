"""Panoramic cohorts, through `mandiscan evaluate` and `mandiscan train`."""

import cv2
import numpy as np
import pytest

from mandiscan import analyse
from mandiscan.classifiers.model import load_model
from mandiscan.cohorts import measurement
from mandiscan.cohorts.evaluation import Tuning, train
from mandiscan.judging.judge import judge_again
from mandiscan.phantoms.panoramic import draw_panoramic
from mandiscan.schemas.errors import Refusal
from mandiscan.schemas.header import Patient
from mandiscan.schemas.results.panoramic import Mci
from tests.support.cohorts import feature_rows, load_rows, run, run_json, write_table


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def pictures(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pictures")
    for name, width_mm in [("thin", 2.2), ("thické", 4.4)]:
        cv2.imencode(".png", draw_panoramic(width_mm, mm_per_px=0.16).pixels)[1].tofile(
            folder / f"{name}.png"
        )
    cv2.imwrite(folder / "blank.png", np.zeros((700, 1400), np.uint8))
    return folder


def picture_rows(pictures):
    return [
        {
            "file": pictures / name,
            "patient_id": f"{name}{number}",
            "t_score": t,
            "mm_per_px": "0,16",
            "age": 60 + number,
        }
        for name, t in [("thin.png", -3), ("thické.png", 0)]
        for number in range(10)
    ]


def relabelled(column, ill, well):
    rows = feature_rows(20)
    return [row | {column: ill if row.pop("t_score") < -2.5 else well} for row in rows]


def positives(rows, folder, **positive_class):
    return int(load_rows(folder, rows, **positive_class).positive.sum())


def test_evaluate_prints_each_models_table_and_writes_the_plots(tmp_path):
    rows = feature_rows(60)
    write_table(tmp_path / "dxa.csv", rows)
    found = run_json("evaluate", "dxa.csv")
    assert list(found["models"]) == ["svm", "network", "cutoffs"]
    assert all(model["auc"] > 0.9 for model in found["models"].values())
    referred = [row["t_score"] <= -2.5 for row in rows if row["mean"] < 3]
    assert (found["models"]["cutoffs"]["tp"], found["models"]["cutoffs"]["fp"]) == (
        sum(referred),
        referred.count(False),
    )
    for name in ("roc", "importance"):
        assert cv2.imread(tmp_path / "dxa-plots" / f"{name}.png").std() > 10

    text = run("evaluate", "dxa.csv", "--plots", "elsewhere").stdout
    auc_line = next(line for line in text.splitlines() if line.startswith("AUC"))
    assert auc_line.split()[1::2] == [f"{model['auc']:.3f}" for model in found["models"].values()]
    assert (tmp_path / "elsewhere" / "roc.png").exists()


def test_evaluate_gives_each_patients_scores(tmp_path):
    rows = feature_rows(20)
    rows[1]["patient_id"] = "=1+1"
    rows.append(rows[0] | {"patient_id": "p 00000", "mean": 1.5})
    found = run_json("evaluate", write_table(tmp_path / "dxa.csv", rows))
    patients = {each["patient_id"]: each for each in found["patient_scores"]}
    assert {id: each["positive"] for id, each in patients.items()} == {
        row["patient_id"]: row["t_score"] <= -2.5 for row in rows[:20]
    }
    twice = patients["P00000"]
    assert (twice["rows"], twice["scores"]["cutoffs"], twice["suspect_rows"]["cutoffs"]) == (2, -1.5, 1)
    svm = found["models"]["svm"]
    assert sum(each["suspect_rows"]["svm"] for each in patients.values()) == svm["tp"] + svm["fp"]
    assert (
        f"\n'=1+1,1,1,{patients['=1+1']['scores']['svm']}," in (tmp_path / "dxa-plots/scores.csv").read_text()
    )


def test_train_writes_a_model_whose_card_agrees_with_evaluate(tmp_path):
    write_table(tmp_path / "dxa.csv", feature_rows(40))
    name = run_json("train", "dxa.csv", "--classifier", "network")["name"]
    model = load_model(tmp_path / f"{name}.json")
    assert model.scorer.classifier.type == "network"
    assert (
        model.card.trained_on == "A local cohort of 40 patients, 20 of them positive (T-score at most -2.5)"
    )
    assert model.card.figures.model_dump(mode="json") == run_json("evaluate", "dxa.csv")["models"]["network"]


def test_the_svm_has_the_papers_parameters_unless_told_otherwise(tmp_path):
    write_table(tmp_path / "dxa.csv", feature_rows(20))
    for flags, expected in [([], (1, 0.125)), (["--c", "3", "--gamma", "0,5"], (3, 0.5))]:
        assert "Sensitivity" in run("train", "dxa.csv", "-o", "own.json", *flags).stdout
        svm = load_model(tmp_path / "own.json").scorer.classifier
        assert (svm.c, svm.gamma) == expected


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["-o", "dxa.csv"], "is left alone"),
        (["-o", "nowhere/own.json"], "folder is missing"),
        (["--name", "My Model"], "lower-case letters"),
        (["--name", "cutoffs"], "a built-in model"),
        (["--trained-on", "a\nb"], "one line"),
        (["--c", "nan"], "must be a number"),
    ],
)
def test_a_bad_option_is_refused_and_writes_nothing(tmp_path, flags, cause):
    table = write_table(tmp_path / "dxa.csv", feature_rows(20))
    before = table.read_bytes()
    assert cause in run("train", "dxa.csv", *flags, status=2).stderr
    assert list(tmp_path.iterdir()) == [table]
    assert table.read_bytes() == before


@pytest.mark.parametrize("command", ["evaluate", "train"])
@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (feature_rows(40)[::2], "only one class: 0 positive (T-score at most -2.5) and 20 negative"),
        (feature_rows(9) * 5, "Too few patients: 4 positive (T-score at most -2.5) and 5 negative"),
        ([{"file": "gone.png", "patient_id": 1, "t_score": 0}], "Row 2: there is no file 'gone.png'"),
        ([{"file": ".", "patient_id": 1, "t_score": 0, "mm_per_px": 80}], "Row 2: mm_per_px is '80'"),
        ([{"file": "", "patient_id": "", "t_score": ""}], "no rows to learn from"),
        (relabelled("label", "osteoporosis", "nromal"), "Row 2: label is 'nromal'"),
    ],
    ids=["one-class", "too-few", "missing-file", "bad-option", "no-rows", "unknown-label"],
)
def test_an_unfit_cohort_gets_a_clear_error(tmp_path, command, rows, cause):
    assert cause in run(command, write_table(tmp_path / "dxa.csv", rows), status=1).stderr


def test_the_positive_class_is_a_setting_and_includes_its_limit(tmp_path):
    rows = [row | {"t_score": (-2.5, -1, 0)[number % 3]} for number, row in enumerate(feature_rows(33))]
    assert positives(rows, tmp_path) == 11
    write_table(tmp_path / "dxa.csv", rows)
    assert run_json("train", "dxa.csv", "--t-score", "-1")["card"]["positive_patients"] == 22


def test_of_two_sites_the_lower_counts_unless_one_is_named(tmp_path):
    scores = [(-3, 0)] * 10 + [(0, -3)] * 11 + [(0, 0)] * 10 + [("", -3)]
    rows = feature_rows(len(scores))
    for row, (spine, neck) in zip(rows, scores, strict=True):
        del row["t_score"]
        row |= {"t_score_spine": spine, "t_score_femoral_neck": neck}
    assert positives(rows, tmp_path) == 22
    assert load_rows(tmp_path, rows).notes == ["A T-score is missing, so the other sites decide: row 33."]
    assert positives(rows, tmp_path, site="femoral_neck") == 12
    assert [each.row for each in load_rows(tmp_path, rows, site="spine").unmeasured] == [33]


@pytest.mark.parametrize(
    ("ill", "well", "setting"),
    [
        (1, 0, {}),
        ("1,00", "0.0", {}),
        ("TRUE", "false", {}),
        ("Osteoporosis", "Osteopenia", {}),
        ("osteopenia", "healthy", {"t_score": -1}),
        ("Fracture", "none seen", {"labels": ("fracture",)}),
    ],
)
def test_labels_give_the_same_classes_as_t_scores(tmp_path, ill, well, setting):
    expected = load_rows(tmp_path, feature_rows(20))
    cohort = load_rows(tmp_path, relabelled("label", ill, well), **setting)
    assert cohort.kind == "panoramic"
    assert (cohort.positive == expected.positive).all()


def test_one_patient_typed_in_two_ways_is_one_patient(tmp_path):
    rows = feature_rows(20)
    rows += [rows[0] | {"patient_id": spelling} for spelling in ("p00000", "P 00000", "007", "7")]
    assert load_rows(tmp_path, rows).patient_count == 21
    for heading in ("Issuer", "patient_issuer"):
        assert load_rows(tmp_path, [*rows, rows[0] | {heading: "Other clinic"}]).patient_count == 22


def test_widths_in_pixels_can_be_evaluated_but_train_no_model(tmp_path):
    cohort = load_rows(tmp_path, [row | {"mean": row["mean"] * 12} for row in feature_rows(20)])
    with pytest.raises(Refusal, match="must be the width in mm"):
        train(cohort, Tuning())


def test_images_are_measured_as_uploads_are_and_failures_are_listed(tmp_path, pictures):
    rows = picture_rows(pictures)
    rows.insert(3, {"file": pictures / "blank.png", "patient_id": "x", "t_score": -3})
    write_table(tmp_path / "dxa.csv", rows)
    found = run_json("evaluate", "dxa.csv", "--workers", 2)
    assert found["patients"] == 20
    assert (
        found["groups"]["positive"]["mean"] == analyse(pictures / "thin.png", mm_per_px=0.16).feature_values()
    )
    assert [(each["row"], each["file"]) for each in found["unmeasured"]] == [(5, str(pictures / "blank.png"))]
    text = run("train", "dxa.csv", "--workers", 1, "-o", "own.json").stdout
    assert f"left out: 1\n  Row 5, '{pictures / 'blank.png'}': {found['unmeasured'][0]['detail']}" in text
    assert "the figures are too good" in text
    assert load_model(tmp_path / "own.json").card.caveat in text


def test_erosion_is_a_further_feature_and_may_be_missing(tmp_path, pictures):
    rows = [
        row | {"mean": 3 + number % 7 / 10, "mci_score": 0.7 if row["t_score"] <= -2.5 else 0.1}
        for number, row in enumerate(feature_rows(40))
    ]
    rows[0]["mci_score"] = ""
    write_table(tmp_path / "dxa.csv", rows)
    found = run_json("evaluate", "dxa.csv")
    assert found["models"]["svm_mci"]["auc"] > 0.9
    assert any("Erosion has no score" in note for note in found["notes"])
    run("train", "dxa.csv", "--classifier", "svm_mci", "-o", "own.json")
    model, result = load_model(tmp_path / "own.json"), analyse(pictures / "thin.png", mm_per_px=0.16)
    even, ungraded, eroded = (
        judge_again(result.model_copy(update={"mci": mci}), Patient(age=60), model).diagnosis.model.score
        for mci in (Mci(grade="C1", score=0.1), None, Mci(grade="C2", score=0.5))
    )
    assert even < ungraded < eroded


def test_failures_that_leave_too_few_patients_are_listed_too(tmp_path, pictures):
    rows = picture_rows(pictures)[5:]
    rows[0]["file"] = pictures / "blank.png"
    with pytest.raises(Refusal, match=r"(?s)Too few patients: 4 positive.*Row 2, .*blank"):
        load_rows(tmp_path, rows)


def test_a_repeated_file_is_measured_once_however_its_path_is_written(tmp_path, pictures, monkeypatch):
    measured, measure = [], measurement.measure
    monkeypatch.setattr(measurement, "measure", lambda job: measured.append(job.file.name) or measure(job))
    rows = picture_rows(pictures)
    rows[0]["file"] = f"..\\{pictures.name}\\thin.png"
    rows[-1]["file"] = pictures / "thicke\N{COMBINING ACUTE ACCENT}.png"
    assert len(load_rows(tmp_path, rows).features) == 20
    assert measured == ["thin.png", "thické.png"]


def test_patients_who_share_a_file_stay_in_one_fold(tmp_path, pictures):
    cohort = load_rows(tmp_path, feature_rows(20) + picture_rows(pictures)[:3])
    assert (cohort.patient_count, len(set(cohort.together))) == (23, 21)
    assert cohort.notes == [
        "The file is also another patient's: rows 23, 24. Such patients are kept in one fold."
    ]
