"""A clinic's cases by what they wait for."""

from pydantic import BaseModel, Field

from mandiscan.schemas.analysis import Analysis


class StageCounts(BaseModel):
    to_review: int
    inconclusive: int
    referred: int
    done: int
    not_measured: int
    overdue: int = Field(description="Of the referred.")


class Worklist(BaseModel):
    items: list[Analysis] = Field(description="Newest first.")
    next: str | None = Field(description="Send as `cursor` for the next page. Null on the last.")
    counts: StageCounts = Field(description="Of the filters, only `kind` and `unit` apply to these.")
