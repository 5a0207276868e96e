"""A data folder that a release has written opens with nothing lost or altered."""

import hashlib
from types import SimpleNamespace

import httpx
import pytest

from mandiscan.pacs.destinations import DESTINATIONS
from tests.support.browser import chromium
from tests.support.instances import parse
from tests.support.pacs import archive
from tests.support.service import PATIENCE_S, free_port, running_service, wait_for
from tests.support.stored import store_fields, stored_fields, unpacked_sample

OF_ANY = ("report.pdf", "sr.dcm", "report.dcm")
PICTURES = {
    "panoramic": ("overlay.png", "overlay.dcm", "preview.jpg"),
    "cbct": ("overlay.png", "overlay.dcm", "lines.csv", "slices.jpg", "arch.jpg", "viewer.json"),
}


def differences(new, old, path=""):
    """A later release may add fields."""
    if isinstance(old, dict) and isinstance(new, dict):
        return [found for name in old for found in differences(new[name], old[name], f"{path}.{name}")]
    if isinstance(old, list) and isinstance(new, list) and len(new) == len(old):
        return [found for pair in zip(new, old, strict=True) for found in differences(*pair, path)]
    return [] if new == old else [(path, new, old)]


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("stored"), free_port()
    with unpacked_sample(folder) as (store, expected):
        # The archive comes back, at a port that is free today.
        pacs = DESTINATIONS.get(store, "default")["pacs"]
        DESTINATIONS.set(store, "default", {"pacs": pacs.model_copy(update={"port": port})})
        expected["answers"]["/v1/destinations"]["pacs"]["port"] += port - pacs.port
        odd = stored_fields(store, expected["cases"]["refused"][1])
        store_fields(store.redis, odd | {"id": "0" * 32, "options": {"age": 60, "withdrawn": True}})
    with archive(port) as received, running_service(folder, WORKERS=1) as service:
        client = httpx.Client(base_url=service.url, auth=("", expected["keys"]["admin"]), timeout=PATIENCE_S)
        yield SimpleNamespace(**expected, client=client, received=received, store=service.store)


def test_every_analysis_says_what_it_said(old):
    for id, analysis in old.analyses.items():
        if analysis["rerun_of"] not in old.analyses:
            analysis["rerun_of"] = None
        if analysis["deliveries"] and analysis["deliveries"][0]["state"] == "pending":
            analysis["deliveries"] = [{"destination": "pacs"}]
        assert differences(old.client.get(f"/v1/analyses/{id}").json(), analysis) == []


def test_each_chain_is_a_case_with_the_result_that_stood(old):
    listed = {item["id"] for item in old.client.get("/v1/analyses").json()["items"]}
    for ids, current_id in old.cases.values():
        case_id = old.client.get(f"/v1/analyses/{ids[0]}").json()["case_id"]
        case = old.client.get(f"/v1/cases/{case_id}").json()
        assert (sorted(one["id"] for one in case["revisions"]), case["current_id"]) == (ids, current_id)
        assert listed & set(ids) == {current_id}
    (found,) = old.client.get("/v1/analyses?q=zoe&refer=true").json()["items"]
    assert found["id"] == old.cases["corrected"][1]


def test_a_correction_of_the_wrong_patients_images_stays_replaced(old):
    ids, right = old.cases["resent"]
    for id in set(ids) - {right}:
        assert old.client.post(f"/v1/analyses/{id}/reanalyses", json={}).json()["current_id"] == right


def test_keys_links_settings_models_and_the_audit_trail_are_kept(old):
    for path, answer in old.answers.items():
        if "/models/" in path:  # whether a model can still be used is for this release to say
            del answer["unusable"]
        assert differences(old.client.get(path).json(), answer) == [], path
    assert old.client.get(old.link, auth=None).json()["id"] == old.cases["corrected"][1]
    own = old.client.get("/v1/analyses", auth=("", old.keys["submit"])).json()["items"]
    assert [item["id"] for item in own] == old.cases["expired"][0]
    trail = old.client.get("/v1/audit?limit=1000").json()["items"]
    assert differences(trail[-len(old.audit) :], old.audit) == []


def test_the_files_that_were_handed_out_are_the_same(old):
    for path, digest in old.files.items():
        assert hashlib.sha256(old.client.get(path).content).hexdigest() == digest, path


def test_every_report_of_an_old_analysis_renders(old):
    ids = {current_id for _, current_id in old.cases.values()} | {old.cases["resent"][0][0]}
    for analysis in map(old.analyses.get, ids):
        has_pictures = analysis["result"] and analysis["images_kept"]
        for name in (*OF_ANY, *(PICTURES[analysis["result"]["kind"]] if has_pictures else ())):
            response = old.client.get(f"/v1/analyses/{analysis['id']}/{name}")
            assert response.status_code == 200, (name, response.text)


def test_an_old_scan_shows_on_the_page_without_sections(old):
    scan = next(
        one
        for one in old.analyses.values()
        if one["images_kept"] and (one["result"] or {}).get("kind") == "cbct"
    )
    with chromium() as browser:
        page, faults = browser.new_page(), []
        page.on("pageerror", lambda error: faults.append(error.message))
        page.goto(f"{old.client.base_url}/#key={old.keys['admin']}&analysis={scan['id']}")
        page.wait_for_selector(".strip.arch image", state="attached")
        page.get_by_role("slider", name="Slice").press("Home")
        assert page.locator(".stepper output").inner_text().startswith("Slice 1 of")
        assert (page.locator(".cut").count(), faults) == (0, [])
    for name in ("mask.nii.gz", "seg.dcm", "sections.jpg"):
        assert "Analyse it again" in old.client.get(f"/v1/analyses/{scan['id']}/{name}").json()["detail"]


def test_open_work_carries_on(old):
    def ended(id):
        return old.client.get(f"/v1/analyses/{id}?wait={PATIENCE_S}").json()

    assert ended(old.queued)["result"]["diagnosis"]["model"]["name"] == "widths"
    (scan,) = wait_for(lambda: old.client.get(f"/v1/analyses?study_uid={old.open_study_uid}").json()["items"])
    assert ended(scan["id"])["status"] == "succeeded"
    right = old.cases["resent"][1]
    wait_for(lambda: ended(right)["deliveries"][0]["state"] == "delivered")
    assert [one.PatientID for one in old.received].count("RIGHT") == 3
    assert "WRONG" not in [one.PatientID for one in old.received]


def test_an_old_case_can_be_corrected(old):
    (first, last), _ = old.cases["thinned"]
    again = old.client.post(f"/v1/analyses/{last}/reanalyses?wait={PATIENCE_S}", json={"age": 80}).json()
    assert (again["current"], again["supersedes"]) == (True, last)
    assert parse(old.client.get(f"/v1/analyses/{again['id']}/sr.dcm").content).PatientID == "KEPT"
    old.client.delete(f"/v1/analyses/{again['id']}")
    assert old.client.get(f"/v1/analyses/{first}").json()["superseded_by"] == last


def test_an_unknown_option_is_kept_aside_and_breaks_nothing(old):
    id = "0" * 32
    assert old.client.get("/v1/analyses").json()["items"][-1]["options"]["age"] == 60
    assert stored_fields(old.store, id)["unreadable"]["options"]["withdrawn"]
    assert old.client.delete(f"/v1/analyses/{id}").status_code == 204
