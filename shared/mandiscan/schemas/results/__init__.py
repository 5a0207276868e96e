"""The result of an analysis. These models feed the JSON, the OpenAPI page and every report."""

from typing import Annotated

from pydantic import Field

from mandiscan.schemas.results.cbct import CbctFindings, CbctResult
from mandiscan.schemas.results.panoramic import PanoramicFindings, PanoramicResult

Findings = PanoramicFindings | CbctFindings
Result = Annotated[PanoramicResult | CbctResult, Field(discriminator="kind")]
