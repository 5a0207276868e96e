"""A patient's earlier cases."""

from typing import Literal

from pydantic import BaseModel, Field

from mandiscan.schemas.analysis import Analysis


class Change(BaseModel):
    """From an earlier case's cortical width to this one's."""

    verdict: Literal["thinner", "thicker", "within_error", "not_comparable"]
    difference_mm: float | None = Field(None, description="Negative if the cortex is thinner now.")
    error_mm: float | None = Field(None, description="The largest difference that errors explain (95%).")
    statement: str


class Prior(Analysis):
    change: Change


class Priors(BaseModel):
    items: list[Prior] = Field(description="Newest first, by the study's date.")
