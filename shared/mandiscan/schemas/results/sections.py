"""`sections.json`: how to read a scan's panoramic view and its cross-sections."""

from pydantic import BaseModel, Field

from mandiscan.schemas.results.findings import SideName

Point = tuple[float, float]


class Outline(BaseModel):
    region: int = Field(description="Counts the result's regions from 1.")
    points: list[Point]


class WidthSite(BaseModel):
    """Where the cortical width was measured."""

    side: SideName
    column: int
    margins: tuple[Point, Point] = Field(description="The outer and the inner one, in that section.")


class Sections(BaseModel):
    """`sections.jpg` stacks one section for each column of `viewer.json`, top to bottom, with the cheek on
    the left. `panorama.jpg` spreads those columns evenly over its width. Points are [x, y] in pixels."""

    section_size_px: tuple[int, int]
    panorama_size_px: tuple[int, int]
    mm_per_px: float
    slice_rows: list[float] = Field(description="For each slice of `viewer.json`, its row in both pictures.")
    panorama_outlines: list[Outline]
    section_outlines: list[list[Outline]] = Field(description="For each column.")
    region_columns: list[int] = Field(description="For each region, the section that shows most of it.")
    width_sites: list[WidthSite]
