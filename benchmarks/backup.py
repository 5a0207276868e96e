"""The time of a first backup, a second one and a restore, and for how long writes wait meanwhile.

python -m benchmarks.backup [STUDIES ...]
"""

import os
import subprocess
import tempfile
import time
from pathlib import Path

import click

from mandiscan.backend import keyspace, refcounts
from mandiscan.backend.refcounts import StoredFile
from mandiscan.backend.transactions import transact
from mandiscan.runtime.settings import Settings
from mandiscan_cli.private_redis import connected
from tests.support.service import MANDISCAN, environment

RECORD_BYTES, FILE_BYTES, INDEX_ENTRIES = 3000, 100_000, 10


def fill(store, studies):
    def add(tx):
        tx.write.incrby(keyspace.USED_BYTES, studies * FILE_BYTES)
        for number in range(studies):
            file = StoredFile(name=f"uploads/{number}/000000")
            store.storage.put(file.name, os.urandom(FILE_BYTES))
            refcounts.hold(tx, [file])
            tx.write.set(keyspace.analysis(str(number)), os.urandom(RECORD_BYTES))
            tx.write.zadd(
                keyspace.search_index("a"), {f"{term} {number}": 0 for term in range(INDEX_ENTRIES)}
            )
            tx.write.xadd(keyspace.audit("a"), {"subject": number})

    transact(store, add)


def timed(store, *words):
    """Meanwhile the search index changes, which is the largest key that a backup must read in its pause."""
    started, longest_s = time.perf_counter(), 0
    with subprocess.Popen([*MANDISCAN, *words], env=environment(), stdout=subprocess.DEVNULL) as command:
        while command.poll() is None:
            asked = time.perf_counter()
            store.redis.zadd(keyspace.search_index("a"), {str(asked): 0})
            longest_s = max(longest_s, time.perf_counter() - asked)
            time.sleep(0.02)
    assert command.returncode == 0
    return f"{time.perf_counter() - started:.1f} s (a write waited {1000 * longest_s:.0f} ms at most)"


@click.command(help=__doc__)
@click.argument("sizes", nargs=-1, type=int)
def main(sizes):
    for studies in sizes or (1000, 10_000):
        with tempfile.TemporaryDirectory() as name, connected(Settings(data_dir=Path(name, "data"))) as store:
            fill(store, studies)
            print(f"{studies} studies of {FILE_BYTES // 1000} kB")
            for step, command, data in (
                ("first backup", "backup", "data"),
                ("second backup", "backup", "data"),
                ("restore", "restore", "restored"),
            ):
                took = timed(store, command, "--data-dir", Path(name, data), Path(name, "backup"))
                print(f"  {step}: {took}")


if __name__ == "__main__":
    main()
