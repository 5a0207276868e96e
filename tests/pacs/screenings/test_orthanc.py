"""Screenings of a real Orthanc, which caps every answer and does not say so by DICOMweb."""

import shlex
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import pytest
from pydicom.uid import RLELossless

from mandiscan.backend import keyspace
from mandiscan.cases import records
from mandiscan.client import Client, ServiceError
from tests.support.instances import as_bytes, blank_slices, panoramic
from tests.support.manual import blocks
from tests.support.orthanc import running_orthanc
from tests.support.outside import REPOSITORY
from tests.support.pacs import archive as receiver
from tests.support.pacs import jaw_slices, listed, stow
from tests.support.service import environment, free_port, wait_for

SELECTION = {"date_from": "2015-01-01", "date_to": "2022-12-31", "min_age": 50, "sex": "F"}


def film(day, width_mm=4.6, **attributes):
    return panoramic(width_mm, **{"StudyDate": day, "PatientID": f"P{day}"} | attributes)


def small(day, **attributes):
    """An image that is never analysed."""
    return blank_slices(1, **{"StudyDate": day, "PatientSex": "F", "PatientAge": "070Y"} | attributes)[0]


@pytest.fixture(scope="module")
def site(pacs_service, tmp_path_factory):
    thin, healthy = film("20160301", 2.4, Modality="PX"), film("20190505")
    compressed = film("20190505", PatientID="P2", PatientAge="", PatientBirthDate="19500101")
    compressed.compress(RLELossless)
    unlabelled = film("20210607", StudyDescription="", BodyPartExamined="")
    scan = jaw_slices()
    for dataset in scan:
        dataset.update({"StudyDate": "20200202", "PatientSex": "F", "PatientAge": "071Y"})
    others = [
        small("20141231", Modality="PX"),
        small("20230101", Modality="PX"),
        small("20190505", Modality="PX", PatientAge="049Y"),
        small("20190505", Modality="PX", PatientSex="M"),
        small("20190505", Modality="MR"),
        small("20180101", Modality="IO"),
        small("20180102", Modality="DX", BodyPartExamined="CHEST"),
        small("20180103", Modality="DX"),  # square
        small("20180104", StudyDescription="CT abdomen with contrast"),
        small(
            "20190505", Modality="IO", StudyInstanceUID=healthy.StudyInstanceUID, PatientID=healthy.PatientID
        ),
    ]
    title = next(pacs_service.titles)
    settings = {"ae_title": title, "listener_port": pacs_service.dicom_port, "LimitFindResults": 3}
    with running_orthanc(tmp_path_factory.mktemp("archive"), **settings) as orthanc:
        orthanc.add(thin, healthy, compressed, unlabelled, *scan, *others)
        eligible = [thin, healthy, compressed, unlabelled, scan[0]]
        yield SimpleNamespace(
            orthanc=orthanc, eligible=eligible, thin=thin, healthy=healthy, slices=len(scan)
        )


def connect(clinic, source):
    client = Client(clinic.url, clinic.key())
    client.set_source("pacs", **source)
    return client


def ended(client, screening):
    wait_for(lambda: client.get_screening(screening.id).status != "running")
    return client.get_screening(screening.id)


def test_each_protocol_is_killed_half_way_and_analyses_each_study_once(site, pacs_service):
    runs = []
    for protocol in ("dicomweb", "get", "move"):
        clinic = pacs_service.new_clinic()
        if protocol == "move":
            clinic.name = site.orthanc.ae_title
        client = connect(clinic, site.orthanc.source(protocol))
        hook = {"type": "webhook", "url": f"{clinic.url}/nowhere", "secret": "s" * 16}
        clinic.client().put("/v1/destinations/hook", json=hook).raise_for_status()
        runs.append((clinic, client, client.screen("pacs", per_hour=1, **SELECTION)))
    for _, client, screening in runs:
        wait_for(lambda c=client, id=screening.id: (now := c.get_screening(id)).counted and now.done == 1)

    # With Orthanc frozen, each screening is in the middle of a study when its worker dies.
    site.orthanc.process.send_signal(signal.SIGSTOP)
    try:
        for _, client, screening in runs:
            client.pace_screening(screening.id, None)
        for *_, screening in runs:
            taken = [keyspace.screening(screening.id, f"taken:{fetcher}") for fetcher in (0, 1)]
            wait_for(lambda taken=taken: pacs_service.store.redis.exists(*taken))
        pacs_service.kill("sweeper")
    finally:
        site.orthanc.process.send_signal(signal.SIGCONT)

    for clinic, client, screening in runs:
        last = ended(client, screening)
        assert (last.status, last.found, last.done, last.measured) == ("finished", 5, 5, 5), last
        assert (last.searched, last.referred, last.incomplete_days) == (12, 1, [])
        analyses = list(client.list(current="all"))
        assert Counter(one.study.uid for one in analyses) == {
            one.StudyInstanceUID: 1 for one in site.eligible
        }
        assert sorted(one.file_count for one in analyses) == [1, 1, 1, 1, site.slices]
        assert {(one.status, one.source, len(one.deliveries)) for one in analyses} == {
            ("succeeded", "archive", 0)
        }
        worklist = clinic.client().get("/v1/worklist").json()["items"]
        assert [one["study"]["uid"] for one in worklist] == [site.thin.StudyInstanceUID]

        # Only the referral's image is kept, and the others can be seen all the same.
        kept = [
            one.study.uid for one in records.read_many(clinic.store, [a.id for a in analyses]) if one.files
        ]
        assert kept == [site.thin.StudyInstanceUID]
        (healthy,) = client.list(study_uid=site.healthy.StudyInstanceUID)
        assert client.download(healthy.id, "preview.jpg").startswith(b"\xff\xd8")

        again = ended(client, client.screen("pacs", **SELECTION))
        assert (again.status, again.done, again.already_analysed, again.measured) == ("finished", 5, 5, 0)


def test_count_first_then_fetch_only_what_is_new_and_deliver_it(site, clinic):
    client = connect(clinic, site.orthanc.source("dicomweb"))
    clinic.analyse(as_bytes(site.healthy))
    with receiver(port := free_port()) as received:
        destination = {"type": "cstore", "host": "127.0.0.1", "port": port, "ae_title": "ARCHIVE"}
        clinic.client().put("/v1/destinations/pacs", json=destination | {"reports": ["overlay.dcm"]})
        selection = SELECTION | {"date_from": "2019-05-05", "date_to": "2019-05-05"}
        counted = ended(client, client.screen("pacs", count_first=True, deliver=True, **selection))
        assert (counted.status, counted.found, counted.already_analysed) == ("paused", 2, 1)
        assert len(listed(clinic)) == 1
        last = ended(client, client.resume_screening(counted.id))
        assert (last.status, last.done, last.measured) == ("finished", 2, 1)
        assert [one.PatientID for one in wait_for(lambda: received)] == ["P2"]


def test_an_image_that_was_not_kept_is_measured_again_or_says_why_not(site, clinic):
    client = connect(clinic, site.orthanc.source("dicomweb"))
    ended(client, client.screen("pacs", date_from="2021-06-07", date_to="2021-06-07"))
    (first,) = client.list()
    again = client.wait(client.reanalyse(first.id, magnification=1.3).id)
    assert (again.status, again.current) == ("succeeded", True)
    client.remove_source("pacs")
    with pytest.raises(ServiceError, match="source pacs has been removed") as refused:
        Client(clinic.url, clinic.key(), retries=0).download(again.id, "overlay.png")
    assert (refused.value.status, refused.value.code) == (503, "source_unavailable")


def test_settling_a_unit_keeps_an_archives_results_in_the_background(site, clinic):
    unscaled = film("20120101", Manufacturer="Old")
    del unscaled.ImagerPixelSpacing, unscaled.EstimatedRadiographicMagnificationFactor
    site.orthanc.add(unscaled)
    client = connect(clinic, site.orthanc.source("dicomweb"))
    ended(client, client.screen("pacs", date_to="2012-01-01"))
    unit = client.save_unit(manufacturer="Old", model="Phantom", mm_per_px=0.1)
    (id,) = client.settle_unit(unit.id, all_estimated=True).queued
    settled = client.wait(id)
    assert (settled.current, settled.result.diagnosis.refer, settled.stage) == (True, False, None)
    assert records.read(clinic.store, id).background


def test_a_study_that_is_forwarded_after_it_was_screened_gets_its_reports(site, clinic):
    client = connect(clinic, site.orthanc.source("dicomweb"))
    hook = {"type": "webhook", "url": f"{clinic.url}/nowhere", "secret": "s" * 16}
    clinic.client().put("/v1/destinations/hook", json=hook).raise_for_status()
    ended(client, client.screen("pacs", date_from="2019-05-05", date_to="2019-05-05", min_age=50, sex="F"))
    stow(clinic, site.healthy)
    (analysis,) = client.list(current="all", study_uid=site.healthy.StudyInstanceUID)
    assert ([one.destination for one in analysis.deliveries], analysis.stage) == (["hook"], "to_review")
    client.delete_case(analysis.case_id)


def test_a_scheduled_check_finds_what_was_never_forwarded_but_not_what_was_deleted(site, clinic):
    check = {"every_minutes": 0.01, "sex": "O"}
    client = connect(clinic, site.orthanc.source("dicomweb") | {"check": check})
    wait_for(lambda: [one for one in client.screenings() if one.status == "finished"])
    site.orthanc.add(missed := panoramic(4.6, PatientSex="O"))
    (found,) = wait_for(lambda: [one for one in client.list() if one.ended])
    assert found.study.uid == missed.StudyInstanceUID
    assert [one["id"] for one in clinic.client().get("/v1/worklist").json()["items"]] == [found.id]

    client.delete_case(found.case_id)
    (before,) = client.screenings()
    wait_for(
        lambda: [one for one in client.screenings() if one.ended_at and one.created_at > before.created_at]
    )
    assert listed(clinic) == []
    client.set_source("pacs", **site.orthanc.source("dicomweb"))
    wait_for(lambda: not client.screenings())


def test_a_move_that_reaches_another_clinic_is_refused_there(site, clinic, pacs_service):
    owner = pacs_service.new_clinic()
    owner.name = site.orthanc.ae_title
    before = listed(owner)
    client = connect(clinic, site.orthanc.source("move"))
    last = ended(client, client.screen("pacs", date_from="2014-12-31", date_to="2014-12-31"))
    assert (last.status, last.not_fetched) == ("failed", 1)
    assert "did not send every instance" in last.failures[0].reason
    assert (listed(clinic), listed(owner)) == ([], before)


def test_the_guide_works_as_it_is_written(site, clinic, tmp_path):
    found = blocks(REPOSITORY / "docs/reference/archives.md")
    steps = [
        one.code if one.language == "sh" else f"python -c {shlex.quote(one.code)}"
        for one in found
        if one.mark
    ]
    script = "\n".join(steps).replace(":8042/", f":{site.orthanc.http_port}/")
    script = script.replace("http://127.0.0.1:8000", clinic.url)
    env = environment(URL=clinic.url, API_KEY=clinic.key())
    env["PATH"] = f"{Path(sys.executable).parent}:{env['PATH']}"
    script = script.replace("curl ", "curl --fail --noproxy '*' ")
    run = subprocess.run(["bash", "-ec", script], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    for said in ("paused: 0 done of 1;", "finished: 1 done of 1;", "finished 1 of 1"):
        assert said in run.stdout
    assert len(listed(clinic)) == 1
