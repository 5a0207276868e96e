"""A client for a running Mandiscan service."""

import os
import random
import time
import uuid
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import IO, Any, Literal, Self
from urllib.parse import quote

import httpx

from mandiscan.schemas.access import AuditLine, AuditPage, ClinicKey, KeyRequest, Keys, NewKey, Role
from mandiscan.schemas.analysis import Analysis, Case
from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.connection_tests import ConnectionTest
from mandiscan.schemas.edits import Edits
from mandiscan.schemas.errors import Refusal
from mandiscan.schemas.follow_up import FollowUp, FollowUpChange, Imported, State
from mandiscan.schemas.options import Options
from mandiscan.schemas.priors import Prior, Priors
from mandiscan.schemas.review import CaseReview, Decision, Review, Reviews
from mandiscan.schemas.saved_units import CalibratedUnit, ClinicUnit, Settlement, Units
from mandiscan.schemas.screening import Screening, ScreeningRequest, Screenings
from mandiscan.schemas.sources import AnySource, Source, as_sources, paths_of, unreadable
from mandiscan.schemas.statistics import Statistics
from mandiscan.schemas.worklist import Worklist

DEFAULT_URL = "http://127.0.0.1:8000"
DEFAULT_RETRIES = 5
_TRY_LATER = {408, 429, 502, 503, 504, 507}
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.5, 60
_POLL_S = 25  # proxies commonly cut a silent request after 30 seconds
_TIMEOUT = httpx.Timeout(120, connect=10)


class ServiceError(Exception):
    """The service refused a request, or could not be reached (`status` is then None)."""

    def __init__(self, status: int | None, code: str, detail: str) -> None:
        super().__init__(status, code, detail)
        self.status = status
        self.code = code
        self.detail = detail

    def __str__(self) -> str:
        return self.detail


class Client:
    """One clinic's view of the service. Threads may share it. Close it, or use it in a `with` block.

    A request is tried again, `retries` times at most, when the network fails or the service says "later".
    """

    def __init__(self, url: str, key: str, *, retries: int = DEFAULT_RETRIES) -> None:
        self._retries = retries
        # As Basic's password any key is valid in a header, and a bad one is never quoted in an error.
        self._http = httpx.Client(base_url=url, auth=("", key.strip()), timeout=_TIMEOUT)

    def submit(
        self,
        source: "AnySource | Sequence[AnySource]",
        /,
        *,
        idempotency_key: str | None = None,
        **options: Any,
    ) -> Analysis:
        """Upload one panoramic or one scan, as for `mandiscan.analyse`. Returns once the files are safe.

        Retries never make a second analysis. Give `idempotency_key` to extend that to your own retries.
        """
        stated = Options(**options).model_dump(exclude_defaults=True)
        parts = list(_parts(source))
        if not parts:
            raise Refusal(ErrorCode.NO_IMAGE, "There are no files to send.")
        try:
            response = self.request(
                "POST",
                "/v1/analyses",
                data={
                    name: ",".join(map(str, v)) if isinstance(v, tuple) else v for name, v in stated.items()
                },
                files=[("file", (name, content, "application/octet-stream")) for name, content in parts],
                headers={"Idempotency-Key": idempotency_key or uuid.uuid4().hex},
            )
        finally:
            for _, content in parts:
                if isinstance(content, _LateFile):
                    content.close()
        return Analysis.model_validate_json(response.content)

    def get(self, id: str, *, wait_s: float = 0) -> Analysis:
        return Analysis.model_validate_json(self.request("GET", _path(id), params={"wait": wait_s}).content)

    def wait(self, id: str, *, timeout_s: float = float("inf")) -> Analysis:
        """The analysis once it has ended, with a `result` or an `error`. Raises `TimeoutError`."""
        deadline = time.monotonic() + timeout_s
        while True:
            analysis = self.get(id, wait_s=round(max(0, min(deadline - time.monotonic(), _POLL_S)), 3))
            if analysis.ended:
                return analysis
            if time.monotonic() >= deadline:
                raise TimeoutError(f"Analysis {id} is still {analysis.status}.")

    def list(self, **filters: str | int | bool) -> Iterator[Analysis]:
        """Every matching current analysis, newest first. The filters are those of `GET /v1/analyses`."""
        while True:
            page = self.request("GET", "/v1/analyses", params=filters).json()
            yield from map(Analysis.model_validate, page["items"])
            if not page["next"]:
                return
            filters["cursor"] = page["next"]

    def download(self, id: str, name: str) -> bytes:
        """A report of an ended analysis: overlay.png, report.pdf, sr.dcm or, for a scan, lines.csv."""
        return self.request("GET", _path(id, name)).content

    def reanalyse(self, id: str, /, *, keep_referral: bool = False, **changes: Any) -> Analysis:
        """Analyse the same images again with some options changed. None clears one.

        Raises `ServiceError` with the code `not_current` if another revision has replaced this one.
        With `keep_referral`, a result that would withdraw a referral is `held` until you `adopt` it.
        """
        body = dict.fromkeys(changes) | Options(**changes).model_dump(mode="json", exclude_unset=True)
        return self._revise(id, "reanalyses", body, keep_referral)

    def edit(self, id: str, /, *, keep_referral: bool = False, **edits: Any) -> Analysis:
        """Start a revision with `Edits`, such as ``dropped_side="left"``. None takes one back."""
        body = Edits(**edits).model_dump(mode="json", exclude_unset=True)
        return self._revise(id, "edits", body, keep_referral)

    def _revise(self, id: str, route: str, body: dict[str, Any], keep_referral: bool) -> Analysis:
        response = self.request("POST", _path(id, route), json=body, params={"keep_referral": keep_referral})
        return Analysis.model_validate_json(response.content)

    def adopt(self, id: str) -> Analysis:
        """Let a `held` revision stand."""
        return Analysis.model_validate_json(self.request("POST", _path(id, "adoption")).content)

    def review(self, id: str, decision: Decision, note: str | None = None) -> Review:
        """Confirm or reject the current revision, under the key's name."""
        response = self.request("POST", _path(id, "reviews"), json={"decision": decision, "note": note})
        return Review.model_validate_json(response.content)

    def reviews(self, id: str) -> Sequence[CaseReview]:
        """Every review of this analysis's case, newest first."""
        return Reviews.model_validate_json(self.request("GET", _path(id, "reviews")).content).items

    def worklist(self, **filters: str | int | bool) -> Worklist:
        """One page, and the counts. The filters are those of `GET /v1/worklist`."""
        return Worklist.model_validate_json(self.request("GET", "/v1/worklist", params=filters).content)

    def worklist_csv(self, **filters: str | bool) -> bytes:
        return self.request("GET", "/v1/worklist.csv", params=filters).content

    def get_case(self, case_id: str) -> Case:
        """A case with all its revisions, newest first."""
        return Case.model_validate_json(self.request("GET", _path(case_id, under="cases")).content)

    def settle_patient(self, case_id: str, patient: Literal["this", "other", "both"]) -> Case:
        """Say whose image a case with `conflicts` holds. The wrong patient's results are withdrawn."""
        path = _path(case_id, "settlements", under="cases")
        return Case.model_validate_json(self.request("POST", path, json={"patient": patient}).content)

    def delete(self, id: str) -> None:
        """Erase one revision. If it was current, the one before stands again."""
        self.request("DELETE", _path(id))

    def delete_case(self, case_id: str) -> None:
        """Erase every revision of a case."""
        self.request("DELETE", _path(case_id, under="cases"))

    def units(self) -> Units:
        """The clinic's X-ray units: `items` have a saved scale, and `unsaved` have none."""
        return Units.model_validate_json(self.request("GET", "/v1/units").content)

    def save_unit(self, **fields: Any) -> CalibratedUnit:
        """Save a scale for a unit's `manufacturer` and `model`, or for the `size_px` of its pictures."""
        unit = ClinicUnit(**fields).model_dump(mode="json", exclude_unset=True)
        return CalibratedUnit.model_validate_json(self.request("POST", "/v1/units", json=unit).content)

    def settle_unit(self, unit_id: str, *, all_estimated: bool = False) -> Settlement:
        """Analyse a saved unit's waiting results again. Wait for each of `queued`."""
        path, queued = _path(unit_id, "reanalyses", under="units"), []
        while True:
            response = self.request("POST", path, params={"all": all_estimated})
            settlement = Settlement.model_validate_json(response.content)
            queued += settlement.queued
            if not settlement.left:
                return settlement.model_copy(update={"queued": queued})

    def remove_unit(self, unit_id: str) -> None:
        self.request("DELETE", _path(unit_id, under="units"))

    def set_follow_up(self, case_id: str, state: State, **details: Any) -> FollowUp:
        """Record what became of the patient. The details are `t_score`, `dxa_date`, `due_on` and `note`."""
        body = FollowUpChange(state=state, **details).model_dump(mode="json")
        response = self.request("PUT", _path(case_id, "follow-up", under="cases"), json=body)
        return FollowUp.model_validate_json(response.content)

    def import_t_scores(self, table: Source, /, **options: str | int | bool) -> Imported:
        """Record a CSV or .xlsx table of DXA results. The options are those of `POST /v1/t-scores`."""
        content = table if isinstance(table, bytes) else Path(table).read_bytes()
        response = self.request("POST", "/v1/t-scores", content=content, params=options)
        return Imported.model_validate_json(response.content)

    def priors(self, id: str) -> Sequence[Prior]:
        """The patient's earlier cases, newest first, each with the `change` since."""
        return Priors.model_validate_json(self.request("GET", _path(id, "priors")).content).items

    def statistics(self, **selection: str | bool) -> Statistics:
        """The clinic's own figures. The selection is that of `GET /v1/statistics`."""
        return Statistics.model_validate_json(self.request("GET", "/v1/statistics", params=selection).content)

    def cohort_csv(self, **selection: str | bool) -> bytes:
        """The panoramics that have a T-score, as `mandiscan.evaluate` and `train` take them."""
        return self.request("GET", "/v1/cohort.csv", params=selection).content

    def sources(self) -> dict[str, dict[str, Any]]:
        """The clinic's archives by name, with asterisks for their secrets."""
        return dict(self.request("GET", "/v1/sources").json())

    def set_source(self, name: str, /, **fields: Any) -> None:
        """Add or replace an archive. The fields are those of `PUT /v1/sources/{name}`."""
        self.request("PUT", _path(name, under="sources"), json=fields)

    def remove_source(self, name: str) -> None:
        self.request("DELETE", _path(name, under="sources"))

    def screen(self, source: str, **selection: Any) -> Screening:
        """Start screening an archive. The selection is that of `POST /v1/screenings`."""
        body = ScreeningRequest(source=source, **selection).model_dump(mode="json", exclude_unset=True)
        return Screening.model_validate_json(self.request("POST", "/v1/screenings", json=body).content)

    def screenings(self) -> Sequence[Screening]:
        return Screenings.model_validate_json(self.request("GET", "/v1/screenings").content).items

    def get_screening(self, id: str) -> Screening:
        return self._screening("GET", id)

    def watch_screening(self, id: str, *, every_s: float = 1) -> Iterator[Screening]:
        """Its state, again and again, until it no longer runs."""
        while (screening := self.get_screening(id)).status == "running":
            yield screening
            time.sleep(every_s)
        yield screening

    def pause_screening(self, id: str) -> Screening:
        return self._screening("POST", id, "pause")

    def resume_screening(self, id: str) -> Screening:
        """Go on after a count, a pause or a failure, and try again the studies that were not fetched."""
        return self._screening("POST", id, "resume")

    def cancel_screening(self, id: str) -> Screening:
        return self._screening("POST", id, "cancel")

    def pace_screening(self, id: str, per_hour: int | None) -> Screening:
        return self._screening("PATCH", id, json={"per_hour": per_hour})

    def _screening(self, method: str, *segments: str, **arguments: Any) -> Screening:
        response = self.request(method, _path(*segments, under="screenings"), **arguments)
        return Screening.model_validate_json(response.content)

    def keys(self) -> Sequence[ClinicKey]:
        return Keys.model_validate_json(self.request("GET", "/v1/keys").content).items

    def create_key(self, name: str, role: Role, *, expires_at: datetime | None = None) -> NewKey:
        """Its `secret` cannot be shown again. `expires_at` needs a time zone."""
        wanted = KeyRequest(name=name, role=role, expires_at=expires_at).model_dump(mode="json")
        return NewKey.model_validate_json(self.request("POST", "/v1/keys", json=wanted).content)

    def revoke_key(self, key_id: str) -> None:
        self.request("DELETE", _path(key_id, under="keys"))

    def test_destination(self, name: str) -> ConnectionTest:
        """Have a worker try to reach a destination, with no patient's data."""
        response = self.request("POST", _path(name, "tests", under="destinations"))
        return ConnectionTest.model_validate_json(response.content)

    def audit(self, **filters: Any) -> Iterator[AuditLine]:
        """Every matching line of the audit trail, newest first. The filters are those of `GET /v1/audit`."""
        while True:
            page = AuditPage.model_validate_json(self.request("GET", "/v1/audit", params=filters).content)
            yield from page.items
            if not page.next:
                return
            filters["cursor"] = page.next

    def audit_csv(self, **filters: Any) -> bytes:
        return self.request("GET", "/v1/audit.csv", params=filters).content

    def request(self, method: str, path: str, **arguments: Any) -> httpx.Response:
        """Any route, with the key and the retries. `arguments` are httpx's. Raises `ServiceError`."""
        is_repeatable = method != "POST" or "Idempotency-Key" in arguments.get("headers", {})
        attempt = 0
        while True:
            pause_s = _FIRST_PAUSE_S * 2**attempt * random.uniform(0.75, 1.25)
            try:
                response = self._http.request(method, path, **arguments)
            except httpx.TransportError as error:
                if (
                    attempt >= self._retries
                    or not is_repeatable
                    or isinstance(error, httpx.UnsupportedProtocol)
                ):
                    raise ServiceError(
                        None, "unreachable", f"The service cannot be reached: {error}"
                    ) from error
            else:
                if response.is_success:
                    return response
                if attempt >= self._retries or response.status_code not in _TRY_LATER:
                    raise _error_in(response)
                if (asked := response.headers.get("Retry-After", "")).isdecimal():
                    pause_s = int(asked)
            time.sleep(min(pause_s, _LONGEST_PAUSE_S))
            attempt += 1

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class _LateFile:
    """A file that is open only while httpx reads it: a scan may have more slices than we have descriptors."""

    def __init__(self, path: Path) -> None:
        try:  # now, so that a file that cannot be read is refused before anything is sent
            self._path = path if path.stat().st_size else Path(os.devnull)  # a pipe would wait for ever
            self._path.open("rb").close()
        except OSError as error:
            raise unreadable(error) from None
        self._stream: IO[bytes] | None = None

    def seek(self, start: int) -> None:
        """httpx rewinds before each attempt."""
        self.close()

    def read(self, size: int) -> bytes:
        self._stream = self._stream or self._path.open("rb")
        data = self._stream.read(size)
        if not data:
            self.close()
        return data

    def close(self) -> None:
        if self._stream:
            self._stream.close()
        self._stream = None


def _parts(source: "AnySource | Sequence[AnySource]") -> Iterator[tuple[str, bytes | _LateFile]]:
    for one in as_sources(source):
        if isinstance(one, bytes):
            yield "upload", one
            continue
        for path in paths_of(one):
            yield os.fsencode(path.name).decode(errors="replace"), _LateFile(path)


def _path(*segments: str, under: str = "analyses") -> str:
    # With dots escaped too, no id or name can lead to another route.
    return f"/v1/{under}/" + "/".join(quote(segment, safe="").replace("..", "%2E%2E") for segment in segments)


def _error_in(response: httpx.Response) -> ServiceError:
    try:
        problem = response.json()
        return ServiceError(response.status_code, problem["code"], problem["detail"])
    except (ValueError, KeyError, TypeError):  # a proxy's page, or another program's
        detail = f"The server answered {response.status_code} {response.reason_phrase}. Check the address."
        return ServiceError(response.status_code, "unexpected_answer", detail)
