"""What both letters are about, and the page that they share."""

import base64
import io
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from typing import Any

from PIL import Image

from mandiscan.judging.clinical_risk import clinical_risk
from mandiscan.reports.identity import spoken_name
from mandiscan.reports.subject import Subject
from mandiscan.reports.typesetting import typeset
from mandiscan.schemas.analysis import Analysis
from mandiscan.schemas.follow_up import FollowUp
from mandiscan.schemas.header import Header
from mandiscan.schemas.profile import Profile
from mandiscan.schemas.results.findings import NOTICE
from mandiscan.schemas.results.presentation import ClinicalRisk


@dataclass(frozen=True)
class Letter:
    analysis: Analysis
    clinic: Profile
    written_at: datetime
    logo_png: bytes | None = None
    of_scan: bool = False
    sample: bool = False

    @cached_property
    def subject(self) -> Subject:
        shown = self.analysis
        header = Header(patient=shown.patient, study=shown.study)
        return Subject(shown.id, shown.created_at, header, shown.result, shown.error, shown.supersedes)

    @property
    def replaced(self) -> bool:
        return not (self.analysis.current or self.analysis.withdrawal)

    @property
    def withdrawn(self) -> bool:
        return not self.analysis.current or self.analysis.rejected

    @property
    def confirmed_by(self) -> str | None:
        review = self.analysis.review
        return review.reviewer if review and review.decision == "confirmed" else None

    @property
    def follow_up(self) -> FollowUp | None:
        follow_up = self.analysis.follow_up
        return None if follow_up and follow_up.other_patient else follow_up

    @property
    def examined(self) -> bool:
        return bool(self.follow_up and self.follow_up.state == "examined")

    @property
    def referred(self) -> bool:
        """By the dentist, whatever the result says."""
        return bool(self.follow_up and self.follow_up.state == "referred")

    @property
    def risk(self) -> ClinicalRisk:
        """Also of a patient whose radiograph was refused."""
        return clinical_risk(self.analysis.patient)

    @property
    def dxa_advised(self) -> bool:
        """By age and weight, whatever the radiograph shows."""
        return self.risk.dxa_advised and not (self.of_scan or self.examined)

    @property
    def taken(self) -> str:
        """Such as " on 4 March 2026", or nothing: the day of an upload is not the day of its image."""
        day = self.subject.header.study.date
        return f" on {in_words(date.fromisoformat(day))}" if day else ""


def in_words(day: date) -> str:
    """So that nobody need guess which number is the month."""
    return f"{day.day} {day:%B %Y}"


def typeset_letter(letter: Letter, *, size_pt: float, title: str, parts: list[dict[str, Any]]) -> bytes:
    """One page. Each of the `parts` is one of the kinds that `letter.typ` lays out."""
    alerts = [
        (letter.sample, "Sample: this is a simulated jaw, not a patient."),
        (letter.analysis.conflicts, "This image is also filed under another patient. Check whose it is."),
    ]
    page = {
        "clinic": letter.clinic.model_dump(),
        "logo": _as_svg(letter.logo_png) if letter.logo_png else None,
        "date": in_words(letter.written_at.date()),
        "title": title,
        "identity": _identity(letter),
        "alerts": [text for applies, text in alerts if applies],
        "size_pt": size_pt,
        "parts": parts,
        "footer": f"{NOTICE} Analysis {letter.subject.id}.",
    }
    return typeset("letters/letter.typ", page, letter.written_at)


def _identity(letter: Letter) -> list[tuple[str, str]]:
    patient = letter.subject.header.patient
    rows = {
        "Patient": spoken_name(patient.name or ""),
        "Born": patient.birth_date and in_words(date.fromisoformat(patient.birth_date)),
        "Our patient number": patient.id,
    }
    return [(name, value or "") for name, value in rows.items()]  # an empty one gets a line to write on


def _as_svg(png: bytes) -> str:
    """Typst's inputs are text."""
    width, height = Image.open(io.BytesIO(png)).size
    size, link = (
        f'width="{width}" height="{height}"',
        f"data:image/png;base64,{base64.b64encode(png).decode()}",
    )
    return f'<svg xmlns="http://www.w3.org/2000/svg" {size}><image {size} href="{link}"/></svg>'
