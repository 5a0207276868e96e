"""How well the jaw's size exposes a wrong scale, on real panoramics; and the time that units cost."""

import random
import tempfile
import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import click
import numpy as np

from mandiscan import Refusal, analyse
from mandiscan.backend.transactions import transact
from mandiscan.cases import records
from mandiscan.cases.calibration import saved_scales
from mandiscan.cases.calibration.census import Census
from mandiscan.cases.calibration.jaw_sizes import warning_about
from mandiscan.cases.calibration.settling import settle
from mandiscan.cases.records import Record
from mandiscan.clinics import units
from mandiscan.clinics.principals import Principal
from mandiscan.panoramic.scale import anatomical_scale, choose_scale
from mandiscan.reading.images import Radiograph, StatedScale
from mandiscan.runtime.settings import Settings
from mandiscan.schemas.header import Study
from mandiscan.schemas.options import Options
from mandiscan.schemas.saved_units import ClinicUnit
from mandiscan.schemas.units import unit_of
from mandiscan_cli.private_redis import connected
from tests.support.crowd import store_as_case
from tests.support.pictures import MM_PER_PX, bare_png

SETS = {"abdi": 0.0959 / 1.25, "tufts": 0.144}  # mm a pixel, as assumed by the accuracy benchmark
FACTORS = (0.5, 0.75, 0.9, 1, 1.1, 1.25, 1.5)


@click.group(help=__doc__)
def main():
    pass


def adult_jaw_sizes(folder, mm_per_px):
    for path in sorted(folder.iterdir()):
        with suppress(Refusal):
            result = analyse(path, mm_per_px=mm_per_px)
            is_cut = any(warning.code == "jaw_cut_at_the_sides" for warning in result.warnings)
            if not (is_cut or result.mixed_dentition):
                yield result.scale.jaw_size


def is_doubted(size, derived):
    """The jaw is `size` times the usual at the scale of a complete header."""
    tags = StatedScale(imager_spacing_mm=0.125, magnification=1.25, derived=derived)
    try:
        scale = choose_scale(
            Options(), Radiograph(np.zeros(1), stated=tags), None, anatomical_scale(0.1 / size)
        )
    except Refusal:
        return True
    return scale.source != "dicom"


@main.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
def doubts(data):
    """The share of images, and of units, that are doubted when the stated scale is off by each factor."""
    draw = random.Random(0)
    print("|", " | ".join(["Stated over true scale", *map(str, FACTORS)]), "|")
    for name, mm_per_px in SETS.items():
        sizes = list(adult_jaw_sizes(data / "panoramic" / name, mm_per_px))
        rows = {
            "one original image": lambda f, sizes=sizes: [is_doubted(f * size, False) for size in sizes],
            "one derived image": lambda f, sizes=sizes: [is_doubted(f * size, True) for size in sizes],
            **{
                f"a unit with {count} images": lambda f, sizes=sizes, count=count: [
                    bool(warning_about([f * size for size in draw.sample(sizes, count)])) for _ in range(500)
                ]
                for count in (5, 20)
            },
        }
        for title, outcomes in rows.items():
            shares = (f"{np.mean(outcomes(factor)):.0%}" for factor in FACTORS)
            print("|", " | ".join([f"`{name}` ({len(sizes)} jaws), {title}", *shares]), "|")


@main.command()
def speed():
    """A clinic of one unit, in which a tenth of the results wait."""
    results = [analyse(bare_png(2.8)), *[analyse(bare_png(5.5))] * 9]
    study = Study(unit=unit_of(None, None, size_px=results[0].size_px))
    with tempfile.TemporaryDirectory() as folder, connected(Settings(data_dir=Path(folder))) as store:
        for count in (1000, 10_000):
            staff = Principal(kind="key", id="staff", clinic=f"of-{count}", role="staff")
            like = {
                "case_id": "",
                "clinic": staff.clinic,
                "sender": staff.id,
                "status": "succeeded",
                "study": study,
            }
            for _ in range(count // 100):
                batch = [
                    Record(id=records.new_id(), created_at=datetime.now(UTC), result=result, **like)
                    for result in results * 10
                ]
                transact(store, lambda tx, batch=batch: [store_as_case(tx, record) for record in batch])
            unit = units.save(
                store, staff.clinic, ClinicUnit(size_px=study.unit.size_px, mm_per_px=MM_PER_PX)
            )
            measured = batch[0].model_copy(update={"result": analyse(bare_png(), mm_per_px=MM_PER_PX)})
            times = [time.perf_counter()]
            Census(store, staff).listing()
            times.append(time.perf_counter())
            saved_scales.conclude(store, measured, [unit])
            times.append(time.perf_counter())
            queued = len(settle(store, staff, unit).queued)
            times.append(time.perf_counter())
            listing_ms, check_ms, settle_ms = 1000 * np.diff(times)
            print(
                f"{count} cases: list the units {listing_ms:.0f} ms; check a result {check_ms:.1f} ms; "
                f"queue {queued} waiting results {settle_ms:.0f} ms"
            )


if __name__ == "__main__":
    main()
