"""How long the first start takes on a data folder of release 0.1.0.

python -m benchmarks.upgrade [--records 10000 --records 100000]
"""

import gc
import tempfile
import time
from pathlib import Path

import click

from mandiscan.backend import migrations
from mandiscan.cases import records, summaries
from mandiscan.runtime.memory import keep_freed_memory
from mandiscan.upgrade import upgrade_stored_data
from tests.support.crowd import NAMES
from tests.support.stored import store_fields, stored_fields, unpacked_sample


def add_records(store, like, count):
    """Panoramic results, of which every tenth replaces the one before."""
    ids = [records.new_id() for _ in range(count)]
    for batch in migrations.batches(range(count)):
        write = store.redis.pipeline()
        for n in batch:
            earlier, later = ids[n - 1] if n % 10 == 9 else None, ids[n + 1] if n % 10 == 8 else None
            links = {"rerun_of": earlier, "supersedes": earlier, "superseded_by": later}
            patient = like["patient"] | {"id": f"P{n}", "name": NAMES[n % len(NAMES)]}
            source = "rerun" if earlier else "rest"
            store_fields(write, like | links | {"id": ids[n], "patient": patient, "source": source})
        write.execute()


def clocks(store):
    cpu = store.redis.info("cpu")
    return time.perf_counter(), cpu["used_cpu_sys"] + cpu["used_cpu_user"]


@click.command(help=__doc__)
@click.option("--records", "counts", multiple=True, default=(10_000, 100_000), help="A multiple of ten.")
def main(counts):
    keep_freed_memory()
    gc.freeze()  # both as in a service
    print("| Records | Cases | Elapsed, s | Redis's CPU, s |\n|---|---|---|---|")
    for count in counts:
        with tempfile.TemporaryDirectory() as name, unpacked_sample(Path(name)) as (store, expected):
            add_records(store, stored_fields(store, expected["cases"]["corrected"][0][0]), count)
            before = clocks(store)
            upgrade_stored_data(store)
            taken = " | ".join(f"{end - start:.1f}" for start, end in zip(before, clocks(store), strict=True))
            print(f"| {count:,} | {len(summaries.read_all(store, 'default')):,} | {taken} |")


if __name__ == "__main__":
    main()
