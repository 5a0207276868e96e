"""What a clinic says of itself, at the head of its letters."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

_LINE = r"[^\x00-\x1f\x7f]*"


def _filled_lines(text: Any) -> Any:
    return "\n".join(filter(None, map(str.strip, text.splitlines()))) if isinstance(text, str) else text


class Profile(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    name: str = Field("", max_length=120, pattern=f"^{_LINE}$")
    address: Annotated[
        str, Field(max_length=300, pattern=rf"^{_LINE}(\n{_LINE}){{0,5}}$"), BeforeValidator(_filled_lines)
    ] = Field("", description="Up to six lines.")
    contact: str = Field("", max_length=160, pattern=f"^{_LINE}$", description="Telephone, e-mail or both.")
    paper: Literal["a4", "us-letter"] = "a4"
    overdue_after_days: int = Field(90, ge=1, le=730, description="How long a new referral may wait.")


class SavedProfile(Profile):
    has_logo: bool = Field(
        False, strict=True, description="Ignored in a request: the logo has routes of its own."
    )
