import random
import socket
from xml.etree import ElementTree

import cv2
import numpy as np
import pydicom.examples
import pytest
from dicomweb_client import DICOMwebClient
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.instances import (
    FIXED_UIDS,
    as_bytes,
    blank_slices,
    check_valid,
    panoramic,
    parse,
    pdf_text,
)
from tests.support.pacs import (
    FAILED,
    MULTIPART,
    OTHER_FAILURES,
    REFERENCED,
    jaw_slices,
    latest,
    listed,
    multipart,
    skip_reason,
    stow,
)
from tests.support.service import wait_for


def uids(answer, sequence):
    return [item["00081155"]["Value"][0] for item in answer.get(sequence, {}).get("Value", [])]


def traces(service, text):
    """The Redis keys and stored files that hold a text."""
    redis = service.store.redis
    found = redis.keys(f"*{text}*") + [
        key for key in redis.keys("due:*") if text in str(redis.zrange(key, 0, -1))
    ]
    try:
        return found + [path for path in service.stored_files() if text.encode() in path.read_bytes()]
    except FileNotFoundError:
        return traces(service, text)


def test_dicomweb_client_stores_a_panoramic_and_gets_valid_reports(clinic, tmp_path):
    dataset = panoramic(2.4, SpecificCharacterSet="ISO_IR 100", PatientName="Müller^Jörg")
    client = DICOMwebClient(
        f"{clinic.url}/dicomweb", headers={"Authorization": f"Bearer {clinic.key('submit')}"}
    )
    answer = client.store_instances([dataset], dataset.StudyInstanceUID)
    assert answer.ReferencedSOPSequence[0].ReferencedSOPInstanceUID == dataset.SOPInstanceUID

    analysis = latest(clinic)
    assert analysis["source"] == "stow"
    assert analysis["result"]["diagnosis"]["label"] == "low_bmd_suspected"
    for name in ("sr.dcm", "overlay.dcm", "report.dcm"):
        data = clinic.client().get(f"/v1/analyses/{analysis['id']}/{name}").content
        check_valid(data, tmp_path)
        assert (parse(data).StudyInstanceUID, parse(data).PatientName) == (
            dataset.StudyInstanceUID,
            "Müller^Jörg",
        )
        assert dataset.SOPInstanceUID.encode() in data
    assert "Müller, Jörg" in pdf_text(parse(data).EncapsulatedDocument)


@pytest.mark.parametrize(
    ("content_type", "wrap"),
    [
        ("application/dicom", as_bytes),
        (
            f"multipart/related; type=application/dicom; boundary={'a-' * 36}a",
            lambda d: multipart(d, boundary="a-" * 36 + "a"),
        ),
        ('Multipart/Related; boundary="x y"', lambda d: b"\r\n" + multipart(d, boundary="x y") + b"\r\n"),
        (
            MULTIPART["Content-Type"],
            lambda d: multipart(d).replace(b"Content-Type: application/dicom\r\n", b""),
        ),
    ],
    ids=["bare", "long unquoted boundary", "leading line break", "no part headers"],
)
def test_each_clients_way_of_sending(clinic, content_type, wrap):
    (dataset,) = blank_slices(1, Modality="MR")
    response = clinic.client().post(
        "/dicomweb/studies", content=iter([wrap(dataset)]), headers={"Content-Type": content_type}
    )
    assert response.headers["content-type"] == "application/dicom+json"
    assert (response.status_code, uids(response.json(), REFERENCED)) == (200, [dataset.SOPInstanceUID])


def test_partial_success_and_failure(clinic):
    good, other = panoramic(), panoramic()
    answer = stow(clinic, b"not DICOM", good, other, path=f"/{good.StudyInstanceUID}", expect=202)
    assert (uids(answer, REFERENCED), uids(answer, FAILED)) == ([good.SOPInstanceUID], [other.SOPInstanceUID])
    assert answer[OTHER_FAILURES]["Value"] == [{"00081197": {"vr": "US", "Value": [0xC000]}}]
    assert REFERENCED not in stow(clinic, b"not DICOM", as_bytes(other)[:-1000], expect=409)
    assert [analysis["study"]["uid"] for analysis in listed(clinic)] == [good.StudyInstanceUID]


def test_the_answer_in_xml(clinic):
    (dataset,) = blank_slices(1, Modality="MR")
    headers = MULTIPART | {"Accept": "application/dicom+xml"}
    answer = ElementTree.fromstring(
        clinic.client().post("/dicomweb/studies", content=multipart(dataset), headers=headers).content
    )
    assert answer.findtext("*[@tag='00081199']/*/*[@tag='00081155']/*") == dataset.SOPInstanceUID


@pytest.mark.parametrize(
    ("body", "content_type", "status"),
    [
        (b"", MULTIPART["Content-Type"], 400),
        (multipart(), MULTIPART["Content-Type"], 400),
        (b"", "application/dicom", 400),
        (multipart(b"x"), "multipart/related", 400),
        (multipart(b"{}"), 'multipart/related; type="application/dicom+json"; boundary=b0undary', 415),
        (b"x", "image/png", 415),
    ],
)
def test_a_request_with_no_instances_is_refused(clinic, body, content_type, status):
    response = clinic.client().post("/dicomweb/studies", content=body, headers={"Content-Type": content_type})
    assert (response.status_code, response.headers["content-type"]) == (status, "application/problem+json")


def test_a_dropped_connection_leaves_nothing(clinic):
    first = panoramic()
    body = multipart(first, panoramic())
    head = f"POST /dicomweb/studies HTTP/1.1\r\nHost: x\r\nContent-Length: {len(body)}\r\n"
    head += f"Authorization: Bearer {clinic.key()}\r\nContent-Type: {MULTIPART['Content-Type']}\r\n\r\n"
    with socket.create_connection(("127.0.0.1", clinic.client().base_url.port)) as connection:
        connection.sendall(head.encode() + body[:-1000])
        wait_for(lambda: traces(clinic.service, first.SOPInstanceUID))
    wait_for(lambda: not traces(clinic.service, first.SOPInstanceUID))
    assert listed(clinic) == []


PARTS = blank_slices(3, Modality="MR", **FIXED_UIDS)
BODY = multipart(*PARTS)


@settings(max_examples=60)
@given(
    length=st.one_of(st.just(len(BODY)), st.integers(0, len(BODY))),
    damage=st.lists(st.tuples(st.integers(0, len(BODY) - 1), st.sampled_from(b"\r\n-\0\xffb")), max_size=4),
    piece=st.integers(50, 2000),
)
def test_any_damage_to_a_body_gets_a_standard_answer(pacs_service, length, damage, piece):
    body = bytearray(BODY)
    for at, value in damage:
        body[at] = value
    pieces = (bytes(body[start : min(start + piece, length)]) for start in range(0, length, piece))
    with pacs_service.new_clinic().client() as client:
        response = client.post("/dicomweb/studies", content=pieces, headers=MULTIPART)
    if length < len(BODY):
        assert response.status_code == 400
    elif not damage:
        assert uids(response.json(), REFERENCED) == [part.SOPInstanceUID for part in PARTS]
    assert response.status_code in (200, 202, 400, 409)


def test_a_scan_with_a_gap_gets_no_clean_verdict_until_late_slices_supersede_it(clinic, tmp_path):
    slices = jaw_slices()
    count = len(slices)
    late = [slices.pop(count // 3) for _ in range(5)]
    random.Random(0).shuffle(slices)
    stow(clinic, *slices[::2])
    stow(clinic, *slices[1::2])
    first = latest(clinic, len(slices))
    assert first["status"] == "failed" or first["result"]["diagnosis"]["label"] != "no_bone_changes"

    stow(clinic, *late)
    second = latest(clinic, count)
    assert second["result"]["diagnosis"]["label"] == "no_bone_changes"
    assert second["supersedes"] == first["id"]
    report = clinic.client().get(f"/v1/analyses/{second['id']}/sr.dcm").content
    assert f"replaces that of analysis {first['id']}" in check_valid(report, tmp_path)
    evidence = parse(report).CurrentRequestedProcedureEvidenceSequence[0].ReferencedSeriesSequence[0]
    assert len(evidence.ReferencedSOPSequence) == count


def test_a_truncated_last_slice_leaves_no_hole_but_withholds_the_verdict(clinic):
    *slices, last = jaw_slices()
    stow(clinic, *slices, as_bytes(last)[:-10], expect=202)
    assert latest(clinic, len(slices))["error"]["code"] == "series_incomplete"
    stow(clinic, last)
    assert latest(clinic, len(slices) + 1)["status"] == "succeeded"


def test_a_cut_first_request_leaves_the_rest_of_its_scan_with_no_verdict(clinic):
    slices = jaw_slices()
    cut = multipart(*slices[:2])[:-100]
    assert clinic.client().post("/dicomweb/studies", content=cut, headers=MULTIPART).status_code == 400
    stow(clinic, slices[0], *slices[2:])
    assert latest(clinic, len(slices) - 1)["error"]["code"] == "series_incomplete"


def test_what_only_its_pixels_show_to_be_something_else_is_skipped_too(clinic):
    film = panoramic()
    film.set_pixel_data(np.random.default_rng(0).integers(0, 255, (1200, 1000), np.uint8), "MONOCHROME2", 8)
    scan = blank_slices(20, size=128)
    stow(clinic, film, *scan)
    wait_for(lambda: skip_reason(clinic, film) == "not_panoramic")
    wait_for(lambda: skip_reason(clinic, scan[7]) == "not_jaw_scan")
    assert listed(clinic) == []
    (set_aside,) = clinic.store.redis.keys(f"series:open:{clinic.name}:*")
    clinic.store.redis.zadd("due:series", {set_aside.removeprefix("series:open:"): 0})  # its time has passed
    for dataset in (film, scan[0]):
        wait_for(lambda dataset=dataset: not traces(clinic.service, dataset.SeriesInstanceUID))


def test_a_scan_that_is_labelled_as_a_jaw_is_never_skipped_for_its_pixels(clinic):
    stow(clinic, *blank_slices(20, size=128, BodyPartExamined="JAW"))
    assert latest(clinic, 20)["error"]["code"] == "not_jaw_scan"


def test_a_general_ct_of_other_bone_is_skipped(clinic):
    spine = pydicom.examples.ct
    stow(clinic, spine)
    wait_for(lambda: skip_reason(clinic, spine) != "not_found")
    assert listed(clinic) == []


def test_the_filter_is_an_admins_to_set(clinic):
    assert clinic.client("staff").put("/v1/filter", json={"modalities": ["CT"]}).status_code == 403
    clinic.client().put("/v1/filter", json={"modalities": ["CT"]}).raise_for_status()
    assert clinic.client("read").get("/v1/filter").json()["modalities"] == ["CT"]
    dataset = panoramic()
    stow(clinic, dataset)
    assert skip_reason(clinic, dataset) == "filtered"
    assert skip_reason(clinic.service.new_clinic(), dataset) == "not_found"


def test_clinics_with_equal_uids_stay_apart_and_deleting_leaves_no_trace(clinic):
    clinics, dataset = [clinic, clinic.service.new_clinic()], panoramic()
    for number, one in enumerate(clinics):
        dataset.PatientID = f"P{number}"
        stow(one, dataset, dataset)
    for number, one in enumerate(clinics):
        analysis = latest(one)
        assert (analysis["patient"]["id"], analysis["supersedes"], len(listed(one))) == (
            f"P{number}",
            None,
            1,
        )
        one.client().get(f"/v1/analyses/{analysis['id']}/report.dcm").raise_for_status()
        one.client().delete(f"/v1/analyses/{analysis['id']}").raise_for_status()
    for uid in (dataset.SOPInstanceUID, dataset.StudyInstanceUID):
        wait_for(lambda uid=uid: not traces(clinic.service, uid))
    stow(clinic, dataset)
    assert latest(clinic)["status"] == "succeeded"


def test_an_upload_that_is_not_dicom_gets_the_pdf_and_the_sr(clinic, tmp_path):
    png = cv2.imencode(".png", panoramic().pixel_array)[1].tobytes()
    analysis = clinic.analyse(png, mm_per_px=0.1, patient_name="山田 花子")
    address = f"/v1/analyses/{analysis['id']}"
    assert "山田" in pdf_text(clinic.client().get(f"{address}/report.pdf").content)
    assert "Mandibular cortical width" in check_valid(
        clinic.client().get(f"{address}/sr.dcm").content, tmp_path
    )
