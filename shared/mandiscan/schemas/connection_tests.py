"""What a test of a destination found."""

from pydantic import BaseModel, Field


class ConnectionTest(BaseModel):
    ok: bool
    detail: str = Field(description="What was shown, or why the test failed.")
