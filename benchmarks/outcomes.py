"""The worklist, statistics, priors, letters and T-score tables, over HTTP, as the stored cases grow.

python -m benchmarks.outcomes [CASES...]
"""

import statistics
import tempfile
import time
from datetime import date, timedelta
from pathlib import Path

import click
import numpy as np
import psutil

from mandiscan import analyse
from mandiscan.backend.transactions import transact
from mandiscan.schemas.units import unit_of
from tests.support.crowd import store_as_case
from tests.support.outcomes import add_case, made_up, review
from tests.support.service import panoramic_dicom, running_service
from tests.support.subjects import panoramic_result

ENOUGH_S = 3  # a slow request is repeated less often
UNITS = [unit_of("Maker", f"Model {number}") for number in range(10)]
RESULTS = [
    panoramic_result(mm=round(mm, 2)) for mm in np.random.default_rng(0).normal(3.7, 0.7, 101).tolist()
]


def day_of(number):
    return date(2016, 1, 1) + timedelta(number * 7 % 3653)


def store_cases(clinic, numbers):
    """Ten years on ten units, with two cases for each patient. Nine in ten are reviewed."""

    def case(n):
        result, unit = RESULTS[n % len(RESULTS)], UNITS[n % len(UNITS)]
        signed = review("confirmed") if n % 97 > 9 else None
        return made_up(
            clinic.name, id=f"P{n // 2}", day=str(day_of(n)), unit=unit, result=result, review=signed
        )

    for start in range(0, len(numbers), 200):
        batch = [case(number) for number in numbers[start : start + 200]]
        transact(clinic.store, lambda tx, batch=batch: [store_as_case(tx, record) for record in batch])
    return batch[-1].id


def add_a_page_of_whole_results(clinic):
    """The made-up results have two widths. A page of the worklist must carry real ones, with 256."""
    result = analyse(panoramic_dicom())
    for follow_up in [None, {"state": "referred", "due_on": "2020-01-01"}] * 50:
        add_case(clinic, id=None, unit=UNITS[0], result=result, follow_up=follow_up)


def timed(service, client, method, path, repeats=7, **arguments):
    parts = [psutil.Process(service.pid(part)) for part in ("api", "redis")]
    before, walls = sum(sum(part.cpu_times()[:2]) for part in parts), []
    while len(walls) < repeats and sum(walls) < ENOUGH_S:
        start = time.perf_counter()
        client.request(method, path, **arguments).raise_for_status()
        walls.append(time.perf_counter() - start)
    cpu_s = (sum(sum(part.cpu_times()[:2]) for part in parts) - before) / len(walls)
    return f"{1000 * statistics.median(walls):.0f} ms (CPU {1000 * cpu_s:.0f} ms)"


@click.command(help=__doc__)
@click.argument("sizes", nargs=-1, type=int)
def main(sizes):
    with tempfile.TemporaryDirectory() as folder, running_service(Path(folder), WORKERS=1) as service:
        clinic, stored = service.new_clinic(), 0
        client = clinic.client()
        for size in sizes or (10_000, 100_000):
            last, stored = store_cases(clinic, range(stored, size)), size
            rows = [f"P{n // 2},{n % 41 / 10 - 3.5:.1f},{day_of(n)}" for n in range(0, size, 20)]
            table = "\n".join(["patient_id,t_score,dxa_date", *rows])
            print(f"{size:,} cases")
            imported = timed(service, client, "POST", "/v1/t-scores", 1, content=table)
            print(f"  import of {len(rows):,} T-scores: {imported}")
            add_a_page_of_whole_results(clinic)
            lists = ("stage=to_review", "overdue=true", f"kind=panoramic&unit={UNITS[0].id}")
            for path in (
                *(f"worklist?{query}" for query in lists),
                "worklist.csv?stage=referred",
                "statistics",
                "overdue-referrals",
                "cohort.csv",
                "units",
                "units/names",
            ):
                print(f"  {path}: {timed(service, client, 'GET', f'/v1/{path}')}")
            print(f"  /metrics: {timed(service, client, 'GET', '/metrics')}")
            for name in ("priors", "letter.pdf", "patient-letter.pdf"):
                print(f"  {name}: {timed(service, client, 'GET', f'/v1/analyses/{last}/{name}')}", flush=True)


if __name__ == "__main__":
    main()
