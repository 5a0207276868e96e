"""Every timing in docs/speed.md, in about five minutes. Run it on an otherwise idle machine."""

import subprocess
import sys
from pathlib import Path

import click


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(data):
    png = data / "panoramic/abdi/33.png"
    for module, *arguments in (
        ("analysis", data),
        ("reading",),
        ("service", "--image", png, "latency", "backlog", "stream", "parts"),
        ("ingest",),
        ("screening",),
        ("reports",),
        ("cohorts",),
        ("calibration", "speed"),
        ("outcomes",),
        ("audit",),
        ("page", png),
    ):
        print(f"\n## {module}\n", flush=True)
        subprocess.run([sys.executable, "-m", f"benchmarks.{module}", *arguments], check=True)


if __name__ == "__main__":
    main()
