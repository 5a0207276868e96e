"""What a reviewer changes in a result by hand. Points are [x, y] in pixels of the upload, shown upright."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from mandiscan.schemas.results.findings import SideName

SIDES: tuple[SideName, ...] = ("right", "left")
MAX_MARGIN_POINTS = 512

_Coordinate = Annotated[float, Field(ge=0, le=100_000, strict=True)]
_Point = tuple[_Coordinate, _Coordinate]
_Margin = Annotated[list[_Point], Field(min_length=2, max_length=MAX_MARGIN_POINTS)]
_Numbers = Annotated[
    list[Annotated[int, Field(ge=1, strict=True)]],
    Field(max_length=1000),
    BeforeValidator(lambda numbers: [] if numbers is None else numbers, list[int] | None),
]
Caliper = tuple[_Point, _Point]


class Margins(BaseModel):
    """Two lines along the cortex. One that is left out stays as the result shows it."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    lower: _Margin | None = Field(None, description="The jaw's lower border.")
    upper: _Margin | None = Field(None, description="The cortex's inner margin.")


class Edits(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    margins_right: Margins | None = None
    margins_left: Margins | None = None
    caliper_right: Caliper | None = Field(None, description="Two points, across the cortex.")
    caliper_left: Caliper | None = None
    dropped_side: SideName | None = Field(None, description="This side is left out of the result.")
    erosion_grade: Literal["C1", "C2", "C3"] | None = Field(None, description="Of the worse side.")
    dismissed_regions: _Numbers = Field(
        [], description="Of a scan. They are numbered from 1, as the software found them."
    )

    def __bool__(self) -> bool:
        return any(value for _, value in self)

    @property
    def has_marks(self) -> bool:
        """Whether anything was drawn on the image."""
        return any(self.margins(side) or self.caliper(side) for side in SIDES)

    def margins(self, side: SideName) -> Margins | None:
        return self.margins_right if side == "right" else self.margins_left

    def caliper(self, side: SideName) -> Caliper | None:
        return self.caliper_right if side == "right" else self.caliper_left

    def of_side(self, side: SideName) -> set[str]:
        """The names of the edits that replace the software's width on this side."""
        names = {name for name in (f"margins_{side}", f"caliper_{side}") if getattr(self, name)}
        return names | {"dropped_side"} if self.dropped_side == side else names

    @model_validator(mode="after")
    def _one_for_each_side(self) -> Self:
        for side in SIDES:
            if len(names := self.of_side(side)) > 1:
                raise ValueError(f"{' and '.join(sorted(names))} exclude each other on the {side} side")
        return self
