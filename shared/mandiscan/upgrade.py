"""The migrations of every subject, in the order in which they run. A released step keeps its name."""

from mandiscan.backend import migrations
from mandiscan.backend.migrations import Step
from mandiscan.backend.store import Store
from mandiscan.cases import indexing
from mandiscan.cases import migrations as case_migrations

STEPS = {
    "0001 cases": Step(case_migrations.chains_to_cases),
    "indexes": Step(indexing.rebuild, indexing.VERSION),  # always the last
}


def upgrade_stored_data(store: Store) -> None:
    migrations.apply(store, STEPS)
