"""The clinic page. It holds no data, so it needs no key; it gets everything from the public API."""

from pathlib import Path

from fastapi import APIRouter
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

PACKAGE = Path(__file__).parents[1]
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; font-src 'self'; img-src 'self' blob:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    # With no trusted type allowed, the browser refuses to parse any string as HTML.
    "require-trusted-types-for 'script'; trusted-types 'none'"
)

router = APIRouter(include_in_schema=False)
static_files = StaticFiles(directory=PACKAGE / "static")


@router.get("/")
async def clinic_page() -> FileResponse:
    headers = {"Content-Security-Policy": POLICY, "Referrer-Policy": "no-referrer"}
    return FileResponse(PACKAGE / "page.html", headers=headers)
