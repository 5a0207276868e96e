import pytest

from tests.support.intake import intake_store, pacs  # noqa: F401
from tests.support.pacs import accepts_associations
from tests.support.service import free_port, running_service, wait_for

CALLERS = 40


@pytest.fixture(scope="session")
def pacs_service(tmp_path_factory):
    """A service with a listener, whose caller PACSn belongs to the clinic of the same name."""
    port = free_port()
    callers = ["AFAR@127.0.0.2=afar", *(f"PACS{n}@127.0.0.1=PACS{n}" for n in range(CALLERS))]
    settings = {"DICOM_CALLERS": ",".join(callers), "SERIES_QUIET_S": 0.5, "DELIVERY_BACKOFF_S": 0.1}
    with running_service(tmp_path_factory.mktemp("pacs"), DICOM_PORT=port, WORKERS=1, **settings) as service:
        service.dicom_port, service.titles = port, (f"PACS{n}" for n in range(CALLERS))
        wait_for(lambda: accepts_associations(port))
        yield service


@pytest.fixture
def clinic(pacs_service):
    clinic = pacs_service.new_clinic()
    clinic.service = pacs_service
    return clinic


@pytest.fixture
def caller(clinic):
    """A clinic whose name is also the AE title that it calls with."""
    clinic.name = next(clinic.service.titles)
    return clinic
