import pytest
from pydantic import ValidationError

from mandiscan.pacs.sources import DicomWeb


def test_a_source_refuses_a_destinations_filter_which_it_would_ignore():
    with pytest.raises(ValidationError, match="only_referrals"):
        DicomWeb(type="dicomweb", url="https://archive.example", only_referrals=True)
