"""What the CBCT analysis must show: prints the figures of docs/cbct.md, and draws the centrelines."""

import random
import resource
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import cv2
import nrrd
import numpy as np
import pydicom

from benchmarks.cbct_scans import HARDEST, KINDS, SCANS, axial, harsher_copies, insert, load_scan
from mandiscan import Refusal, analyse
from mandiscan.analysis import examine, examine_image
from mandiscan.cbct.evidence import Evidence
from mandiscan.cbct.features.table import tabulate
from mandiscan.cbct.mandible.band import trace_band
from mandiscan.cbct.mandible.lines import MIDDLE, flatten
from mandiscan.cbct.pipeline import flatten_body, measure_scan
from mandiscan.phantoms.cbct import draw_jaw
from mandiscan.phantoms.cbct_series import write_series
from mandiscan.schemas.options import Options


def result_of(volume):
    return examine_image(volume).result


def centrelines(data, scans, pictures):
    """A point is in the bone if its line meets bone within 10 mm on both sides, by a plain threshold."""
    for name, volume in scans.items():
        body = flatten_body(volume)
        slabs = np.nonzero(tabulate(body).judged.any(axis=1))[0]
        bone = body.arch.density > 0.25  # the thinnest lingual plates are near 0.3
        inside = bone[..., MIDDLE - 20 : MIDDLE + 1].any(axis=-1) & bone[..., MIDDLE : MIDDLE + 21].any(
            axis=-1
        )
        good = sum(inside[slab, body.traced[slab]].mean() >= 0.95 for slab in slabs)
        ends = (
            body.slabs[slabs[0]] * body.grid.per_slab,
            (body.slabs[slabs[-1]] + 1) * body.grid.per_slab - 1,
        )
        first, step = SCANS[name]
        print(
            f"  {name}: inside on {good} of {len(slabs)} slabs; files",
            *sorted(first + step * n for n in ends),
        )
        if pictures:
            seen = Evidence.from_bytes(measure_scan(volume)[1])
            frames = [cv2.cvtColor(frame, cv2.COLOR_GRAY2BGR) for frame in seen.frames()]
            for frame, line, traced in zip(frames, seen.centrelines_px, seen.traced, strict=True):
                cv2.polylines(frame, [np.rint(line[traced]).astype(np.int32)], False, (0, 0, 255))
            frames += [np.zeros_like(frames[0])] * (-len(frames) % 6)
            sheet = np.vstack([np.hstack(frames[row : row + 6]) for row in range(0, len(frames), 6)])
            cv2.imwrite(str(pictures / f"{name}.png"), sheet)
    codes = Counter()
    for file in sorted((data / "sirona-slices").iterdir()):
        try:
            codes[analyse(file).diagnosis.label] += 1
        except Refusal as refusal:
            codes[refusal.code] += 1
    print("  sirona-slices:", dict(codes))
    shapes = [arches_inside(file) for file in sorted((data / "mandible-shapes").glob("*.nrrd"))]
    print(
        f"  mandible-shapes: inside on {sum(map(sum, shapes))} of {sum(map(len, shapes))} arches,",
        f"and on every arch of {sum(map(all, shapes))} of {len(shapes)} jaws",
    )


def arches_inside(file):
    """For each slice on which the mask is one arch: whether 95% of the centreline is in it."""
    masks, header = nrrd.read(str(file))
    mm_per_px = abs(header["space directions"][0, 0])
    inside = []
    for mask in np.ascontiguousarray(masks.T[masks.any(axis=(0, 1))] > 0):
        count, _, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
        if count == 2 and stats[1, cv2.CC_STAT_WIDTH] * mm_per_px >= 45:
            band = trace_band(mask.astype(np.float32), mask, mm_per_px)
            inside.append(
                bool(band) and (flatten(mask, band.centreline[None], mm_per_px) >= 0.5).mean() >= 0.95
            )
    return inside


def lesions(scans, count):
    found, tried, false = Counter(), Counter(), Counter()
    for name, volume in scans.items():
        print(f"  {name} as it is: {result_of(volume).diagnosis.label}")
        body, rng = flatten_body(volume), np.random.default_rng(2027)
        for kind in (KINDS + HARDEST) * count:
            lesion = insert(body, kind, rng)
            regions = result_of(lesion.volume).regions
            true = [region for region in regions if lesion.is_found_by(region)]
            found[kind] += {region.side for region in true} == set(lesion.centres_mm)
            tried[kind] += 1
            false[len(regions) - len(true)] += 1
    for kind in KINDS + HARDEST:
        print(f"  {kind}: {found[kind]} of {tried[kind]}")
    print(f"  all of the first five: {sum(found[k] for k in KINDS)} of {sum(tried[k] for k in KINDS)}")
    print("  scans by their number of false regions:", dict(sorted(false.items())))
    labels = Counter(
        result_of(copy).diagnosis.label for scan in scans.values() for copy in harsher_copies(scan)
    )
    print("  with no lesion, but turned, cropped, noisy or clipped:", dict(labels))


def harmless_changes(scans):
    def findings(volume, shuffle=False):
        with TemporaryDirectory() as folder:
            write_series(volume, folder)
            files = sorted(Path(folder).iterdir())
            result = analyse(random.Random(0).sample(files, len(files)) if shuffle else files)
        return result.diagnosis.label, [(r.type, r.side, r.centre_mm, r.length_mm) for r in result.regions]

    same = []
    for scan in scans.values():
        for volume in (scan, insert(flatten_body(scan), KINDS[0], np.random.default_rng(1)).volume):
            voxels, clean = volume.voxels.astype(np.int16), findings(volume)
            mirror = np.diag([1.0, 1, -1, 1])
            mirror[2, 3] = voxels.shape[2] - 1
            mirrored = replace(
                volume, voxels=voxels[..., ::-1].copy(), to_patient_mm=volume.to_patient_mm @ mirror
            )
            copies = [replace(volume, voxels=voxels * 3), replace(volume, voxels=voxels - 1500), mirrored]
            same += [findings(copy) == clean for copy in copies] + [findings(volume, shuffle=True) == clean]
    print(f"  the same findings in {sum(same)} of {len(same)}")


def cortical_widths():
    for voxel_mm in (0.3, 0.4, 0.6):
        errors = []
        for seed, cortex_mm in enumerate(np.linspace(2, 5.5, 8)):
            width = result_of(draw_jaw(seed, voxel_mm=voxel_mm, cortex_mm=cortex_mm).volume).mcw
            errors.append(width.mm - cortex_mm if width else np.inf)
        print(f"  {voxel_mm} mm voxels, errors in mm at widths of 2 to 5.5 mm:", *np.round(errors, 2))


def _write_large(folder):
    small = draw_jaw(0).volume.voxels
    slices = [
        cv2.resize(small[min(index * 2 // 5, len(small) - 1), :, 8:-8], (600, 600)) for index in range(450)
    ]
    write_series(axial(np.stack(slices), (0.2,) * 3), folder)


def _analyse_large(folder):
    stamps = []
    examine([folder], Options(), on_progress=lambda stage, share: stamps.append((stage, time.perf_counter())))
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
    start = time.perf_counter()
    examination = examine([folder], Options())
    middle = time.perf_counter()
    label = examination.result.diagnosis.label
    del examination
    np.stack([pydicom.dcmread(file).pixel_array for file in sorted(Path(folder).iterdir())])
    return label, peak_mb, len(stamps), middle - start, time.perf_counter() - middle


def large_scan():
    # Each step has a process of its own, so that the peak is the analysis's alone.
    with (
        TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool,
    ):
        pool.submit(_write_large, folder).result()
        label, peak_mb, reports, seconds, baseline = pool.submit(_analyse_large, folder).result()
    print(f"  {label}; peak {peak_mb:.0f} MB of {1.5 * 600 * 600 * 450 * 2 / 1e6 + 300:.0f} MB allowed")
    print(f"  {reports} reports of progress; {seconds:.2f} s, where pydicom alone takes {baseline:.2f} s")


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--only", type=click.IntRange(1, 5), multiple=True, help="Run these parts alone.")
@click.option("--count", default=12, help="Lesions of each kind in each scan.")
@click.option(
    "--pictures", type=click.Path(exists=True, path_type=Path), help="A folder for the centrelines."
)
def main(data, only, count, pictures):
    """DATA is the folder that holds cbct/."""
    if not only or 5 in only:  # first: a child inherits its parent's peak of memory
        print("5. A 600 x 600 x 450 scan")
        large_scan()
    scans = {name: load_scan(data / "cbct" / name) for name in SCANS}
    parts = {
        "Centrelines": lambda: centrelines(data / "cbct", scans, pictures),
        "Inserted lesions": lambda: lesions(scans, count),
        "Grey scale, offset, mirrored storage, shuffled files": lambda: harmless_changes(scans),
        "Cortical width of phantoms": cortical_widths,
    }
    for number, (title, run) in enumerate(parts.items(), 1):
        if not only or number in only:
            print(f"{number}. {title}")
            run()


if __name__ == "__main__":
    main()
