"""The clinic's profile, which heads its letters."""

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool

from mandiscan.clinics import audit, profile
from mandiscan.clinics.profile import PROFILE
from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.profile import Profile, SavedProfile
from mandiscan_api.access import Admin, Caller, StoreDep
from mandiscan_api.problems import Problem, documented
from mandiscan_api.small_files import file_body, read_file

router = APIRouter(prefix="/v1/clinic", tags=["Clinic"])


@router.get("")
def get_profile(caller: Caller, store: StoreDep) -> SavedProfile:
    """The clinic's name, address and other details for its letters."""
    has_logo = profile.logo(store, caller.clinic) is not None
    return SavedProfile(**dict(PROFILE.get(store, caller.clinic)), has_logo=has_logo)


@router.put("")
def set_profile(caller: Admin, store: StoreDep, details: SavedProfile) -> SavedProfile:
    """Replace the profile. The next letter shows it, also for an earlier result."""
    PROFILE.set(store, caller.clinic, Profile(**details.model_dump(exclude={"has_logo"})))
    audit.note(store, caller.clinic, caller.id, "saved profile")
    return get_profile(caller, store)


@router.get(
    "/logo", response_class=Response, responses={200: {"content": {"image/png": {}}}, **documented(404)}
)
def get_logo(caller: Caller, store: StoreDep) -> Response:
    """The logo as letters show it."""
    if not (png := profile.logo(store, caller.clinic)):
        raise Problem(404, ErrorCode.NOT_FOUND, "The clinic has no logo.")
    return Response(png, media_type="image/png")


@router.put("/logo", status_code=204, responses=documented(408), openapi_extra=file_body("PNG or JPEG."))
async def set_logo(request: Request, caller: Admin, store: StoreDep) -> None:
    """Set the logo, from a `file` part or the whole body, of at most 2 MB."""
    picture = await read_file(request, profile.MAX_LOGO_BYTES)
    await run_in_threadpool(profile.set_logo, store, caller.clinic, picture)
    await run_in_threadpool(audit.note, store, caller.clinic, caller.id, "saved logo")


@router.delete("/logo", status_code=204)
def remove_logo(caller: Admin, store: StoreDep) -> None:
    """Letters then have the name and address alone."""
    profile.set_logo(store, caller.clinic, None)
    audit.note(store, caller.clinic, caller.id, "removed logo")
