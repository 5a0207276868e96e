"""Every timing in benchmarks/README.md, in about half an hour. Run it on an otherwise idle machine."""

import subprocess
import sys
from pathlib import Path

import click


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(data):
    png = data / "panoramic/abdi/45.png"
    for module, *arguments in (
        ("analysis", data),
        ("reading",),
        ("service", "--image", png, "latency", "backlog", "stream", "parts"),
        ("service", "--image", png, "memory", "listing"),
        ("ingest",),
        ("corrections",),
        ("screening", "--image", png),
        ("reports", "--image", png),
        ("cohorts",),
        ("calibration", "speed"),
        ("outcomes",),
        ("audit",),
        ("backup",),
        ("upgrade",),
        ("page", png),
    ):
        print(f"\n## {module}\n", flush=True)
        subprocess.run([sys.executable, "-m", f"benchmarks.{module}", *arguments], check=True)


if __name__ == "__main__":
    main()
