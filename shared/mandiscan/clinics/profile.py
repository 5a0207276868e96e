"""A clinic's name, address and logo."""

import base64
import io

from PIL import Image, ImageOps

from mandiscan.backend.store import Store
from mandiscan.clinics.preferences import ClinicSetting
from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.errors import Refusal
from mandiscan.schemas.profile import Profile

MAX_LOGO_BYTES = 2 * 2**20
_MAX_LOGO_PIXELS = 16_000_000
_KEPT_SIZE_PX = (720, 280)  # 300 dpi at the largest size that a letter gives it

PROFILE: ClinicSetting[Profile] = ClinicSetting("profile", Profile, Profile())
_LOGO: ClinicSetting[str] = ClinicSetting("logo", str, "")  # a PNG file in Base64


def logo(store: Store, clinic: str) -> bytes | None:
    return base64.b64decode(_LOGO.get(store, clinic)) or None


def set_logo(store: Store, clinic: str, picture: bytes | None) -> None:
    _LOGO.set(store, clinic, "" if picture is None else base64.b64encode(_small_png(picture)).decode())


def _small_png(picture: bytes) -> bytes:
    """Written anew, so that a letter never meets a damaged file or carries a camera's metadata."""
    try:
        opened = Image.open(io.BytesIO(picture), formats=["PNG", "JPEG"])
        if opened.width * opened.height > _MAX_LOGO_PIXELS:
            raise Image.DecompressionBombError
        if opened.mode == "I;16":  # converting it would clip nearly all of it to white
            opened = opened.point(lambda grey: grey / 257)  # type: ignore[assignment]
        image = ImageOps.exif_transpose(opened).convert("RGBA")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        detail = f"A logo must be a PNG or JPEG picture of at most {_MAX_LOGO_PIXELS // 10**6} megapixels."
        raise Refusal(ErrorCode.LOGO_INVALID, detail) from None
    image.thumbnail(_KEPT_SIZE_PX)
    image.info.clear()
    image.save(file := io.BytesIO(), "PNG")
    return file.getvalue()
