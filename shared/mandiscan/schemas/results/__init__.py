"""The result of an analysis. These models feed the JSON, the OpenAPI page and every report."""

from typing import Annotated

from pydantic import Field

from mandiscan.schemas.results.cbct import CbctResult
from mandiscan.schemas.results.panoramic import PanoramicResult

Result = Annotated[PanoramicResult | CbctResult, Field(discriminator="kind")]
