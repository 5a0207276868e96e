"""How much processor time it takes to close a scan, follow its correction, and follow a rejection note.

python -m benchmarks.corrections
"""

import tempfile
import time
from functools import partial
from pathlib import Path

import click

from mandiscan.runtime.settings import Settings
from mandiscan_cli.private_redis import connected
from tests.support.instances import as_bytes, blank_slices
from tests.support.intake import Pacs, rejection_note


def cpu_ms(action):
    started = time.process_time()
    action()
    return f"{1000 * (time.process_time() - started):.0f} ms"


@click.command()
def main():
    click.echo("| Slices | Closing | Closing its correction | A rejection note |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder, connected(Settings(data_dir=Path(folder))) as store:
        for count in (400, 4000):
            pacs, slices, times = Pacs(store), blank_slices(count), []
            for patient_id in ("WRONG", "RIGHT"):
                for one in slices:
                    one.PatientID = patient_id
                pacs.send(*slices)
                times.append(cpu_ms(pacs.fall_quiet))
            times.append(cpu_ms(partial(pacs.send, as_bytes(rejection_note(*slices)))))
            assert pacs.analyses()[-1].withdrawal
            click.echo(f"| {count:,} | {' | '.join(times)} |")


if __name__ == "__main__":
    main()
