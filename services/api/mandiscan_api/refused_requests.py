"""Which errors the audit trail notes as refusals, and what it says of them."""

import re
from contextlib import suppress

from starlette.requests import Request

from mandiscan.clinics.refusals import Refused
from mandiscan.network.addresses import plain_address
from mandiscan_api.credentials import Stranger
from mandiscan_api.problems import Problem


class Hidden(Problem):
    """A 404 for something that exists, but that the caller may not see. It is noted for its owner."""

    def __init__(self, answer: Problem, clinic: str, subject: str) -> None:
        super().__init__(answer.status_code, answer.code, answer.detail)
        self.clinic, self.subject = clinic, subject


def address_of(request: Request) -> str:
    """Empty for anything but an address: behind a proxy, this comes from a header."""
    with suppress(ValueError):
        return str(plain_address(request.client.host.partition("%")[0] if request.client else ""))
    return ""


def note(request: Request, problem: Problem) -> None:
    caller = getattr(request.state, "caller", None)
    # The route's pattern and a true id, never the URL: that may hold a patient's ID or a link's token.
    route = f"{request.method} {getattr(request.scope.get('route'), 'path', '')}"
    id = request.path_params.get("id") or request.path_params.get("case_id") or ""
    id = id if re.fullmatch("[0-9a-f]{32}", id) else ""
    where = route, address_of(request)
    if isinstance(problem, Stranger):
        refused = Refused(problem.reason, *where, problem.clinic, problem.actor, problem.subject or id)
    elif isinstance(problem, Hidden) and caller:
        refused = Refused(
            "not_visible", *where, problem.clinic, caller.id, problem.subject, is_stranger=False
        )
    elif problem.status_code in (403, 429) and caller:
        # Past its rate, a caller could make a line for each id that it invents.
        subject = id if problem.status_code == 403 else ""
        refused = Refused(problem.code, *where, caller.clinic, caller.id, subject, is_stranger=False)
    else:
        return
    request.app.state.refusals.note(refused)
