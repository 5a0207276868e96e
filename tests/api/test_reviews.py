import pytest

from mandiscan.client import Client, ServiceError
from mandiscan.clinics import keys
from tests.api.test_reanalyses import again
from tests.reports.test_pdf import words
from tests.support.instances import as_bytes, check_valid, panoramic, parse
from tests.support.outcomes import add_case, decide


def reviewer(clinic, name):
    return Client(clinic.url, keys.create(clinic.store, clinic.name, "staff", name=name)[0])


def predecessors(report):
    return [
        instance.ReferencedSOPInstanceUID
        for study in report.get("PredecessorDocumentsSequence", [])
        for series in study.ReferencedSeriesSequence
        for instance in series.ReferencedSOPSequence
    ]


def test_confirming_signs_the_reports_of_that_revision_alone(clinic, tmp_path):
    clinic.client().put("/v1/clinic", json={"name": "Zahnärzte am Markt"}).raise_for_status()
    first = clinic.analyse(as_bytes(panoramic(2.4)))
    with reviewer(clinic, "Dr Ōta") as client:
        unsigned = parse(client.download(first["id"], "sr.dcm"))
        assert "not verified" in words(client.download(first["id"], "report.pdf"))

        review = client.review(first["id"], "confirmed", "Margins look right")
        assert client.review(first["id"], "confirmed", "Margins look right") == review, "a double click"
        assert client.get(first["id"]).review == review
        assert client.worklist(stage="referred").counts.referred == 1
        files = {name: client.download(first["id"], name) for name in ("sr.dcm", "report.dcm", "report.pdf")}
        text = words(files["report.pdf"])
        assert "Confirmed by Dr Ōta, Zahnärzte am Markt" in text
        assert "not verified" not in text
        for name in ("sr.dcm", "report.dcm"):
            check_valid(files[name], tmp_path)
            assert parse(files[name]).VerificationFlag == "VERIFIED"
        signed = parse(files["sr.dcm"])
        assert signed.VerifyingObserverSequence[0].VerifyingObserverName.family_name == "Dr Ōta"
        assert predecessors(signed) == [unsigned.SOPInstanceUID] != [signed.SOPInstanceUID]

        second = again(clinic, first, age=70).json()
        later = parse(client.download(second["id"], "sr.dcm"))
        assert (second["review"], later.VerificationFlag) == (None, "UNVERIFIED")
        assert predecessors(later) == [signed.SOPInstanceUID]
        with pytest.raises(ServiceError) as refused:
            client.review(first["id"], "rejected")
        assert (refused.value.status, refused.value.code) == (409, "not_current")

        client.review(second["id"], "rejected", "Traced the hyoid")
        text = words(client.download(second["id"], "report.pdf"))
        assert "do not act on this report. Rejected by Dr Ōta" in text
        assert "What to do" not in text
        assert "hyoid" not in text
        history = [(one.analysis_id, one.decision) for one in client.reviews(first["id"])]
        assert history == [(second["id"], "rejected"), (first["id"], "confirmed")]


def test_only_staff_review_and_a_link_shows_no_note(clinic, service):
    analysis = {"id": add_case(clinic).id}
    assert [decide(clinic, analysis, "confirmed", role).status_code for role in ("read", "submit")] == [
        403
    ] * 2
    assert decide(service.new_clinic(), analysis, "confirmed").status_code == 404
    assert decide(clinic, analysis, "maybe").status_code == 422
    assert decide(clinic, analysis, "confirmed", note="Ask her about the fall").status_code == 201
    path = f"/v1/analyses/{analysis['id']}"
    token = clinic.client().post(f"{path}/links", json={}).json()["token"]
    shown = clinic.client().get(path, params={"token": token}).json()["review"]
    assert (shown["decision"], shown["note"]) == ("confirmed", None)
