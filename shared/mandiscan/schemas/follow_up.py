"""What became of a patient after a result."""

from datetime import UTC, date, datetime, timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

State = Literal["referred", "declined", "examined"]
LeftOutCode = Literal[
    "incomplete",
    "no_case",
    "several_patients",
    "other_birth_date",
    "date_needed",
    "too_far_apart",
    "other_row",
    "has_t_score",
]
OSTEOPOROSIS_T, OSTEOPENIA_T = -2.5, -1.0  # the WHO's limits
T_LIMIT = 10  # no skeleton is further from the young adult mean: the decimal point is probably missing
NUMBER_SIGNS = str.maketrans({",": ".", "\N{MINUS SIGN}": "-", "\N{EN DASH}": "-"})
FIRST_DXA = date(1987, 1, 1)  # when the first scanners were sold


def today() -> date:
    return datetime.now(UTC).date()


def check_dxa_date(day: date) -> date:
    if not FIRST_DXA <= day <= today() + timedelta(days=1):  # east of Greenwich it may be tomorrow
        raise ValueError(f"the DXA's date, {day}, is in the future or before {FIRST_DXA.year}")
    return day


def _as_typed(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("it must be a number")
    return value.translate(NUMBER_SIGNS).strip() or None if isinstance(value, str) else value


def _iso_date(value: Any) -> Any:
    # pydantic alone would take a bare number, such as 20240131, for a Unix time.
    return value if isinstance(value, date) else date.fromisoformat(str(value)) if value else None


Day = Annotated[date | None, BeforeValidator(_iso_date)]


class FollowUpChange(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, str_strip_whitespace=True)

    state: State
    t_score: Annotated[
        Annotated[float, Field(ge=-T_LIMIT, le=T_LIMIT)] | None, BeforeValidator(_as_typed)
    ] = Field(None, description="The lowest of the spine, the femoral neck and the total hip.")
    dxa_date: Day = None
    due_on: Day = Field(None, description="Of a referral. By default, the clinic's `overdue_after_days` on.")
    note: str | None = Field(None, max_length=1000)

    @model_validator(mode="after")
    def _fits_the_state(self) -> Self:
        if self.state != "examined" and (self.t_score is not None or self.dxa_date):
            raise ValueError("t_score and dxa_date belong to the state `examined`")
        if self.dxa_date:
            check_dxa_date(self.dxa_date)
        return self


class FollowUpFacts(BaseModel):
    state: State
    t_score: float | None = Field(None, description="The lowest of the spine, femoral neck and total hip.")
    dxa_date: date | None = None
    note: str | None = None
    referred_on: date | None = Field(None, description="When the case was first marked as referred.")
    due_on: date | None = Field(None, description="The last day on which a referral is not overdue.")
    recorded_at: datetime
    recorded_by: str


class FollowUp(FollowUpFacts):
    overdue: bool = Field(description="Referred, and not examined by `due_on`.")
    other_patient: bool = Field(
        False,
        description="It was recorded before the case was corrected to another patient. "
        "It counts nowhere until it is saved again.",
    )


class LeftOutRow(BaseModel):
    row: int = Field(description="As a spreadsheet numbers it.")
    patient_id: str | None
    code: LeftOutCode
    reason: str


class Imported(BaseModel):
    """What became of each row of a table of T-scores."""

    imported: int
    unchanged: int = Field(description="Rows whose case had this very result already.")
    columns: dict[str, str] = Field(description="The columns that were read, each with its heading.")
    left_out: list[LeftOutRow]
