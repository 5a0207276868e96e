"""The migrations of every subject, in the order in which they run. A released step keeps its name."""

import logging
from contextlib import suppress

from redis import RedisError

from mandiscan.backend import migrations
from mandiscan.backend.lost_records import RecordsLost, check_records
from mandiscan.backend.migrations import Step
from mandiscan.backend.store import Store, Unavailable
from mandiscan.cases import indexing
from mandiscan.cases import migrations as case_migrations
from mandiscan.cases.calibration.migrations import defaults_to_units

log = logging.getLogger(__name__)

STEPS = {
    "0001 cases": Step(case_migrations.chains_to_cases),
    "0002 lanes": Step(case_migrations.jobs_to_lanes),
    "0003 units": Step(defaults_to_units),
    "indexes": Step(indexing.rebuild, indexing.VERSION),  # always the last
}


def upgrade_stored_data(store: Store) -> None:
    store.wait_for_redis()
    with suppress(RedisError, Unavailable):  # it is checked again before each upload
        try:
            check_records(store)
        except RecordsLost as lost:
            log.error(lost.detail)
            raise SystemExit(1) from None
    migrations.apply(store, STEPS)
