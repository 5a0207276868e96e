"""Screenings of an archive that pages, says little, fails and lies; and who may steer them."""

import numpy as np
import pytest

from mandiscan.client import Client, ServiceError
from tests.support.dicomweb_archive import dicomweb_archive
from tests.support.instances import blank_slices
from tests.support.pacs import multipart
from tests.support.service import free_port, wait_for


def films(count, **attributes):
    """Labelled as panoramics, so each gets an analysis, and too small to take any time."""
    datasets = [blank_slices(1, Modality="PX", **attributes)[0] for _ in range(count)]
    for dataset in datasets:
        dataset.SOPClassUID = "1.2.840.10008.5.1.4.1.1.1.1"
        del dataset.ImagePositionPatient, dataset.ImageOrientationPatient
        dataset.set_pixel_data(np.eye(8, 16, dtype=np.uint16), "MONOCHROME2", 16)
    return datasets


@pytest.fixture
def client(clinic):
    return Client(clinic.url, clinic.key())


def ended(client, screening):
    wait_for(lambda: client.get_screening(screening.id).status != "running")
    return client.get_screening(screening.id)


def screened(client, archive, **selection):
    client.set_source("pacs", **archive.source)
    return ended(client, client.screen("pacs", **selection))


def test_every_page_is_read_and_a_header_decides_what_the_list_left_open(client):
    datasets = [*films(5, PatientAge="070Y"), *films(1, PatientAge="030Y"), *films(1, StudyDate="20010101")]
    with dicomweb_archive(datasets, page=2) as archive:
        last = screened(client, archive, min_age=50, date_from="2010-01-01")
    assert (last.status, last.found, last.done, last.not_measured, last.skipped) == ("finished", 6, 6, 5, 1)
    assert {one.study.uid for one in client.list()} == {one.StudyInstanceUID for one in datasets[:5]}


@pytest.mark.parametrize("attributes", [{"BodyPartExamined": "CHEST"}, {"SliceThickness": 5}])
def test_one_slice_rules_out_a_general_ct(client, attributes):
    with dicomweb_archive(blank_slices(40, **attributes)) as archive:
        last = screened(client, archive)
    assert (last.status, last.skipped, len(archive.retrieved)) == ("finished", 1, 1)


@pytest.mark.parametrize(
    "spoilt", [lambda datasets, body: body[:-50], lambda datasets, body: multipart(*datasets[1:])]
)
def test_a_scan_that_does_not_come_whole_is_never_analysed_and_holds_nothing_up(client, spoilt):
    scan = blank_slices(6, SeriesDescription="Mandible")
    with dicomweb_archive([*scan, *films(1)]) as archive:
        archive.spoil = lambda datasets, body: spoilt(datasets, body) if len(datasets) > 1 else body
        last = screened(client, archive)
        assert (last.status, last.done, last.not_fetched) == ("finished", 2, 1)
        assert [one.study_uid for one in last.failures] == [scan[0].StudyInstanceUID]
        assert [one.file_count for one in client.list()] == [1]

        archive.spoil = lambda datasets, body: body
        last = ended(client, client.resume_screening(last.id))
    assert (last.status, last.done, last.not_fetched, last.failures) == ("finished", 2, 0, [])
    assert [one.file_count for one in client.list(current="all")] == [6, 1]


def test_a_study_that_breaks_every_query_of_it_holds_nothing_up(client):
    datasets = films(3)
    with dicomweb_archive(datasets) as archive:
        archive.fails_on = lambda path: datasets[1].StudyInstanceUID in path
        last = screened(client, archive)
    assert (last.status, last.found, last.not_measured, last.not_fetched) == ("finished", 3, 2, 1)


def test_an_outage_is_waited_out_and_blamed_on_no_study(client, pacs_service):
    with dicomweb_archive(films(2)) as archive:
        counted = screened(client, archive, count_first=True)
        assert (counted.status, counted.found, archive.retrieved) == ("paused", 2, [])
        archive.status = 503
        client.resume_screening(counted.id)
        wait_for(
            lambda: [e["screening"] for e in pacs_service.events("archive failed")].count(counted.id) > 6
        )
        waiting = client.get_screening(counted.id)
        assert (waiting.status, waiting.error) == ("running", "The archive answered with HTTP 503.")
        archive.status = None
        last = ended(client, counted)
    assert (last.status, last.not_measured, last.error) == ("finished", 2, None)


def test_wrong_settings_fail_with_their_cause_and_can_be_put_right(client):
    client.set_source("pacs", type="dimse", host="127.0.0.1", port=free_port(), ae_title="NOBODY")
    last = ended(client, client.screen("pacs"))
    assert (last.status, last.error) == ("failed", "The archive could not be reached.")
    with dicomweb_archive(films(1)) as archive:
        client.set_source("pacs", **archive.source)
        archive.status = 401
        assert "password" in ended(client, client.resume_screening(last.id)).error
        archive.status = None
        last = ended(client, client.resume_screening(last.id))
    assert (last.status, last.done) == ("finished", 1)


def test_pace_pause_and_cancel(client):
    with dicomweb_archive(films(3)) as archive:
        client.set_source("pacs", **archive.source)
        id = client.screen("pacs", per_hour=1).id
        wait_for(lambda: (now := client.get_screening(id)).counted and now.done == 1)
        assert client.pause_screening(id).status == "paused"
        client.pace_screening(id, None)
        cancelled = client.cancel_screening(id)
        assert (cancelled.status, cancelled.found, cancelled.done) == ("cancelled", 3, 1)
        with pytest.raises(ServiceError) as refused:
            client.resume_screening(id)
        assert (refused.value.status, refused.value.code) == (409, "screening_ended")

        rest = ended(client, client.screen("pacs"))
    assert (rest.already_analysed, rest.not_measured, len(archive.retrieved)) == (1, 2, 3)


def test_only_the_clinics_admin_steers_and_no_secret_is_shown(clinic, client, pacs_service):
    with dicomweb_archive([]) as archive:
        client.set_source("pacs", **archive.source, username="me", password="a-secret")
        last = ended(client, client.screen("pacs"))
    assert (last.status, last.found) == ("finished", 0)
    assert "a-secret" not in str(client.sources())
    staff, stranger, path = (
        clinic.client("staff"),
        pacs_service.new_clinic().client(),
        f"/v1/screenings/{last.id}",
    )
    assert staff.get(path).status_code == 200
    assert staff.get("/v1/sources").status_code == staff.post(f"{path}/resume").status_code == 403
    assert stranger.get(path).status_code == stranger.post(f"{path}/cancel").status_code == 404
    for wrong in (
        {"source": "other"},
        {"date_from": "2020-02-02", "date_to": "2020-01-01"},
        {"min_age": 60, "max_age": 50},
        {"minimum_age": 50},
    ):
        assert clinic.client().post("/v1/screenings", json={"source": "pacs"} | wrong).status_code == 422
    assert clinic.client().put("/v1/sources/pacs", json=client.sources()["pacs"]).status_code == 422
