"""Letters about a result. They are typeset for each request, so they follow a review or a new letterhead."""

from collections.abc import Callable
from datetime import datetime
from typing import Any

from fastapi import APIRouter, Request, Response

from mandiscan.backend.store import Store
from mandiscan.cases import revisions, views
from mandiscan.cases.records import Record
from mandiscan.clinics import profile
from mandiscan.reports.letters.for_doctor import render_doctors_letter
from mandiscan.reports.letters.for_patient import render_patients_letter
from mandiscan.reports.letters.letter import Letter
from mandiscan_api.access import Shown, StoreDep, is_by_link, not_found
from mandiscan_api.problems import documented

router = APIRouter(prefix="/v1/analyses/{id}", tags=["Reports"])

_PDF: dict[int | str, dict[str, Any]] = {200: {"content": {"application/pdf": {}}}, **documented(404, 409)}


@router.get("/letter.pdf", response_class=Response, responses=_PDF)
def get_letter(request: Request, record: Shown, store: StoreDep) -> Response:
    """One page for the patient's doctor: a referral, a result for information, or a withdrawal."""
    return _answer(request, store, record, render_doctors_letter, "letter.pdf")


@router.get("/patient-letter.pdf", response_class=Response, responses=_PDF)
def get_patient_letter(request: Request, record: Shown, store: StoreDep) -> Response:
    """One page for the patient, in plain words and large type."""
    return _answer(request, store, record, render_patients_letter, "patient-letter.pdf")


def _answer(
    request: Request, store: Store, record: Record, render: Callable[[Letter], bytes], name: str
) -> Response:
    revisions.check_ended(record)
    if not (shown := views.analyses(store, [record])):
        raise not_found()
    analysis = shown[0]
    # A link may carry a referral, but not what became of it.
    if is_by_link(request) and analysis.follow_up and analysis.follow_up.state != "referred":
        analysis = analysis.model_copy(update={"follow_up": None})
    letter = Letter(
        analysis=analysis,
        clinic=profile.PROFILE.get(store, record.clinic),
        written_at=datetime.now().astimezone(),
        logo_png=profile.logo(store, record.clinic),
        of_scan=record.is_scan,
        sample=record.sample is not None,
    )
    saved_as = {"Content-Disposition": f'inline; filename="mandiscan-{record.id}-{name}"'}
    return Response(render(letter), media_type="application/pdf", headers=saved_as)
