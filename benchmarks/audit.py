"""Questions to the audit trail, as it grows.

python -m benchmarks.audit [LINES...]
"""

import tempfile
import time
from itertools import islice
from pathlib import Path

import click

from mandiscan.backend import keyspace
from mandiscan.cases import audit_search
from mandiscan.runtime.settings import Settings
from mandiscan.schemas.access import AuditFilter
from mandiscan_cli.private_redis import connected

# One line in ten lists 50 analyses.
FILL = """
for n = ARGV[1], ARGV[2] - 1 do
  local subject = string.format('%032x', n) .. string.rep(',' .. string.rep('f', 32), n % 10 == 0 and 49 or 0)
  redis.call('XADD', KEYS[1], '*', 'v', 1, 'actor', 'key' .. n % 20, 'action', 'read', 'subject', subject,
    'address', '192.0.2.1')
end
"""
QUESTIONS = {
    "the newest 100": AuditFilter(),
    "100 of one actor": AuditFilter(actor="key7"),
    "one analysis, through the whole trail": AuditFilter(analysis_id=f"{1:032x}"),
}


@click.command(help=__doc__)
@click.argument("sizes", nargs=-1, type=int)
def main(sizes):
    with (
        tempfile.TemporaryDirectory() as folder,
        connected(Settings(data_dir=Path(folder), redis_url=None, storage_url=None)) as store,
    ):

        def cpu_s():
            used = store.redis.info("cpu")
            return time.process_time() + used["used_cpu_user"] + used["used_cpu_sys"]

        stored = 0
        for size in sizes or (100_000, 1_000_000):
            for first in range(stored, size, 10_000):
                store.redis.eval(FILL, 1, keyspace.audit("a"), first, min(first + 10_000, size))
            stored = size
            for name, wanted in QUESTIONS.items():
                start, cpu = time.perf_counter(), cpu_s()
                assert list(islice(audit_search.find(store, "a", wanted), 100))
                wall_ms, cpu_ms = 1000 * (time.perf_counter() - start), 1000 * (cpu_s() - cpu)
                print(f"{size:,} lines, {name}: {wall_ms:.0f} ms (CPU {cpu_ms:.0f} ms)", flush=True)


if __name__ == "__main__":
    main()
