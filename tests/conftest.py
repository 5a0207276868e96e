import os

import pytest
from hypothesis import HealthCheck, settings

from mandiscan.runtime.memory import keep_freed_memory, loading

# The test processes already fill the cores: library thread pools would only fight.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")
keep_freed_memory()

settings.register_profile(
    "seeded", derandomize=True, max_examples=50, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

pytest_plugins = ["tests.support.outside", "tests.support.health_record", "tests.support.service"]

# These mostly wait for processes of their own, so they start first and the others fill the cores meanwhile.
WAITING = ("tests/service/", "tests/pacs/")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    with loading():
        return (yield)


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: not item.nodeid.startswith(WAITING))
