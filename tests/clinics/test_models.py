"""From a cohort to a trained model to a changed verdict over HTTP, and the routes that manage models."""

import json

import pytest

from mandiscan import analyse
from mandiscan.classifiers.model import MAX_MODEL_BYTES
from mandiscan.clinics import models
from mandiscan.schemas.errors import Refusal
from tests.support.cohorts import run, run_json, trained_model, write_table
from tests.support.service import panoramic_dicom


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """Of a site whose patients with osteoporosis have cortices near 3.5 mm, which the cut-offs pass."""
    return trained_model(tmp_path_factory.mktemp("model"), thin_mm=3.5, thick_mm=5, sd_mm=0.2)


def upload(clinic, model, role="admin", **changes):
    return clinic.client(role).post("/v1/models", content=json.dumps(model.model_dump() | changes))


def problem(response):
    return response.status_code, response.json()["code"]


def active(clinic):
    return [
        item["name"] for item in clinic.client("submit").get("/v1/models").json()["items"] if item["active"]
    ]


def login(clinic):
    return {"MANDISCAN_URL": clinic.url, "MANDISCAN_API_KEY": clinic.key()}


def test_a_cohort_of_radiographs_changes_the_verdict(clinic, tmp_path):
    rows = []
    for seed in range(20):
        ill = seed % 2
        (tmp_path / f"{seed}.dcm").write_bytes(panoramic_dicom((4.5, 3.2)[ill] + seed / 30, seed, 0.16))
        rows.append({"file": f"{seed}.dcm", "patient_id": seed, "t_score": (-0.5, -2.9)[ill]})
    table, file = write_table(tmp_path / "dxa.csv", rows), tmp_path / "own.json"
    run("train", table, "--name", "own", "--trained-on", "Our DXA clinic", "-o", file, "--workers", 1)
    image = panoramic_dicom(3.4, 99, 0.16)

    def diagnosis(**options):
        return clinic.analyse(image, **options)["result"]["diagnosis"]

    run("models", "upload", file, env=login(clinic))
    before = diagnosis()
    assert (before["label"], before["model"]["name"]) == ("intermediate", "cutoffs")
    chosen = diagnosis(model="own")
    assert (chosen["label"], chosen["refer"]) == ("low_bmd_suspected", True)
    assert (chosen["model"]["name"], chosen["model"]["trained_on"]) == ("own", "Our DXA clinic")
    assert chosen["model"]["score"] >= chosen["model"]["threshold"]
    assert chosen == analyse(image, model=str(file)).diagnosis.model_dump()

    run("models", "activate", "own", env=login(clinic))
    assert diagnosis() == chosen
    assert diagnosis(model="cutoffs") == before
    run("models", "activate", "cutoffs", env=login(clinic))
    assert diagnosis() == before


@pytest.mark.parametrize(("width_mm", "refer"), [(2, True), (3.2, True), (4.6, False), (6, False)])
def test_the_simulated_svm_runs_out_of_the_box(clinic, width_mm, refer):
    analysis = clinic.analyse(panoramic_dicom(width_mm, 7, 0.16), model="hac-svm-simulated")
    diagnosis = analysis["result"]["diagnosis"]
    assert diagnosis["refer"] == refer
    assert diagnosis["model"]["simulated"]
    assert "simulated" in diagnosis["model"]["trained_on"]


def test_the_simulated_svm_follows_the_width_on_real_radiographs(real_data):
    files = sorted((real_data / "panoramic" / "abdi").iterdir())[::4]
    results = [analyse(file, mm_per_px=0.0767, model="hac-svm-simulated") for file in files]
    assert {result.diagnosis.refer for result in results if result.mcw.mm > 4.3} == {False}
    scores = [result.diagnosis.model for result in results if result.mcw.mm < 3.2]
    assert {used.score >= used.threshold for used in scores} == {True}


def test_the_command_lists_activates_and_deletes(clinic, model, tmp_path):
    model.save(tmp_path / "own.json")
    run("models", "upload", tmp_path / "own.json", "--activate", env=login(clinic))
    listed = {item["name"]: item for item in run_json("models", "list", env=login(clinic))["items"]}
    assert list(listed) == ["cutoffs", "hac-svm-simulated", "cbct-svm-simulated", "own"]
    assert listed["own"]["card"] == model.card.model_dump(mode="json")
    assert active(clinic) == ["cbct-svm-simulated", "own"]
    assert model.card.trained_on in run("models", "list", env=login(clinic)).stdout

    assert "Activate another first" in run("models", "delete", "own", env=login(clinic), status=1).stderr
    run("models", "activate", "cutoffs", env=login(clinic))
    run("models", "delete", "own", env=login(clinic))
    assert problem(clinic.client().get("/v1/models/own")) == (404, "model_not_found")
    assert problem(clinic.client().delete("/v1/models/cutoffs")) == (409, "model_built_in")


def test_a_name_always_stands_for_the_same_model(clinic, model):
    first = upload(clinic, model)
    again = clinic.client().post("/v1/models", files={"file": model.model_dump_json()})
    assert (first.status_code, again.status_code) == (201, 200)
    assert first.json() == again.json() == clinic.client().get(first.headers["Location"]).json()
    assert problem(upload(clinic, model, threshold=0.9)) == (409, "model_name_taken")
    assert problem(upload(clinic, model, name="cutoffs")) == (409, "model_name_taken")


def test_bad_files_are_refused_with_the_reason(clinic, model):
    stale = upload(clinic, model, features_version=0)
    assert problem(stale) == (422, "model_incompatible")
    assert "version 0" in stale.json()["detail"]
    post = clinic.client().post
    assert problem(post("/v1/models", content=b"\x80\x04K\x01.")) == (422, "model_invalid")
    assert problem(post("/v1/models", content=bytes(MAX_MODEL_BYTES + 1))) == (413, "model_too_large")
    two_parts = post("/v1/models", data={"name": "other"}, files={"file": model.model_dump_json()})
    assert problem(two_parts) == (422, "model_invalid")


@pytest.mark.parametrize("role", ["submit", "read", "staff"])
def test_only_an_admin_changes_models(clinic, model, role):
    assert upload(clinic, model, role).status_code == 403
    upload(clinic, model)
    assert clinic.client(role).post("/v1/models/own/activate").status_code == 403
    assert clinic.client(role).delete("/v1/models/own").status_code == 403


def test_another_clinic_sees_nothing_of_a_model(service, clinic, model):
    upload(clinic, model)
    clinic.client().post("/v1/models/own/activate")
    other = service.new_clinic()
    assert active(other) == ["cutoffs", "cbct-svm-simulated"]
    assert problem(other.client().post("/v1/models/own/activate")) == (404, "model_not_found")
    assert problem(other.submit(b"image", model="own")) == (422, "model_not_found")
    assert upload(other, model, threshold=0.9).status_code == 201


def test_a_requests_model_is_never_a_path(clinic, model, tmp_path):
    model.save(tmp_path / "own.json")
    assert problem(clinic.submit(b"image", model=str(tmp_path / "own.json"))) == (422, "model_not_found")
    with pytest.raises(Refusal, match="no model of that name"):
        models.choose(clinic.store, clinic.name, "panoramic", str(tmp_path / "own.json"))


def test_a_clinic_keeps_a_limited_number(clinic, model):
    for number in range(models.MAX_MODELS):
        models.add(clinic.store, clinic.name, "operator", model.model_copy(update={"name": f"m{number}"}))
    assert problem(upload(clinic, model)) == (409, "too_many_models")


def test_a_model_whose_features_are_gone_is_listed_and_the_default_judges(clinic, model):
    old = model.model_copy(update={"feature_names": ("mean", "variance", "skewness", "retired")})
    models.add(clinic.store, clinic.name, "operator", old)
    clinic.store.redis.hset(f"models:v1:{clinic.name}:active", "panoramic", "own")
    listed = clinic.client().get("/v1/models/own").json()
    assert listed["needs_retraining"]
    assert "(retired). Train it again" in listed["unusable"]
    assert problem(clinic.client().post("/v1/models/own/activate")) == (422, "model_incompatible")
    result = clinic.analyse(panoramic_dicom(2, 7, 0.16))["result"]
    assert (result["diagnosis"]["model"]["name"], result["diagnosis"]["refer"]) == ("cutoffs", True)
    assert "model_needs_retraining" in [warning["code"] for warning in result["warnings"]]
