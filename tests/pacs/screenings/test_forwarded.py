"""A PACS forwards an image that a screening has fetched before."""

import pytest

from mandiscan.backend.transactions import transact
from mandiscan.cases import views
from mandiscan.cases.records import ArchiveLink
from mandiscan.pacs import series
from mandiscan.pacs.members import Sender
from tests.support.intake import changed, film


@pytest.mark.parametrize("changes", [{}, {"PatientName": "Silva^Ana"}], ids=["as it was", "corrected"])
def test_it_enters_the_worklist(pacs, changes):
    link = ArchiveLink(source="old", screening_id="0" * 32)
    screening, image = Sender(clinic=pacs.clinic, name="admin", source="archive", archive=link), film()

    def fetched(arrivals):
        transact(pacs.store, lambda tx: series.take(tx, screening, arrivals, whole=True))

    def stages(standing):
        return [one.stage for one in views.analyses(pacs.store, standing)]

    assert stages(pacs.analyse(image, then=fetched)) == [None]
    assert stages(pacs.analyse(changed(image, **changes))) == ["to_review"]
