"""Real data and outside programs. A test skips where one is missing, except in CI, where it fails."""

import os
import shutil
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[2]


def missing(reason):
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def program(name):
    return shutil.which(name) or missing(f"{name} is not on PATH")


@pytest.fixture(scope="session")
def real_data():
    folder = Path(os.environ.get("MANDISCAN_TEST_DATA", REPOSITORY.parent / "shared" / "data"))
    return folder if folder.is_dir() else missing("no real data: set MANDISCAN_TEST_DATA")
