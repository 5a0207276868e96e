"""What the CBCT analysis must show: prints the figures of cbct.md, and draws the masks.

Each real scan is judged by an SVM that was trained without it. Neither network learnt from any of them.
"""

import random
import resource
import time
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import cv2
import numpy as np
import pydicom

from benchmarks.cbct_lesions import SIZES_MM, insert
from benchmarks.cbct_scans import (
    REAL_LESIONS,
    SCANS,
    TOO_COARSE,
    as_volume,
    axial,
    harsher_copies,
    load_scan,
    tilted,
)
from mandiscan import Refusal, analyse
from mandiscan.analysis import examine
from mandiscan.cbct.block import Block, scaling, transform
from mandiscan.cbct.evidence import Evidence
from mandiscan.cbct.mandible.labels import label_mandible
from mandiscan.cbct.mandible.locate import locate_jaw
from mandiscan.cbct.pipeline import measure_scan
from mandiscan.cbct.verdict import scan_verdict
from mandiscan.phantoms.cbct import Lesion, draw_jaw
from mandiscan.phantoms.cbct_series import write_series
from mandiscan.reading import read
from mandiscan.schemas.options import Options
from training.cbct.contours import load_contoured
from training.cbct.svm import build_model, training_lines

TILTS = ((20, 0, 0), (-20, 0, 0), (0, 20, 0), (0, -20, 0), (0, 0, 20), (10, -10, -15))
TILT_SEEDS = (2029, 2030)  # of random tilts; a constant was set with the first seed's in view
COLOURS = np.array([(0, 0, 0), (255, 150, 0), *[(0, 220, 255)] * 254], np.uint8)


def result_of(volume, model=None):
    return measure_scan(volume, model)[0]


def is_real(scan, region, move=None):
    """Whether the scan's notes describe this region."""
    type_, centre_mm = REAL_LESIONS.get(scan.name, (None, (0, 0, 0)))
    centre_mm = centre_mm if move is None else transform(move, centre_mm)
    return region.type == type_ and np.linalg.norm(np.subtract(region.centre_mm, centre_mm)) < 9


def as_they_are(data, scans, model_for, pictures):
    labels = Counter()
    for scan in scans:
        findings, evidence = measure_scan(scan.volume, model_for(scan.name))
        regions = [
            f"{'real' if is_real(scan, r) else 'FALSE'} {r.type} {r.side} {r.place} {r.length_mm:.0f} mm"
            for r in findings.regions
        ]
        print(f"  {scan.name}: {scan_verdict(findings).label}, {findings.coverage.share:.0%} seen", *regions)
        if pictures:
            draw_mask(scan, Evidence.from_bytes(evidence).anatomy, pictures / f"{scan.name}.png")
        for copy in harsher_copies(scan):
            try:
                regions = result_of(copy, model_for(scan.name)).regions
                labels["false region" if any(not is_real(scan, r) for r in regions) else "none false"] += 1
            except Refusal:
                labels["refused"] += 1
    print("  cropped, blurred, sharpened, noisy, clipped or with a bent grey scale:", dict(labels))
    codes = Counter()
    for file in sorted((data / "cbct" / "sirona-slices").iterdir()):
        try:
            codes[analyse(file).diagnosis.label] += 1
        except Refusal as refusal:
            codes[str(refusal.code)] += 1
    print("  sirona-slices:", dict(codes))


def draw_mask(scan, anatomy, path):
    """Six axial slices of the scan, with the mandible in blue and the regions in yellow."""
    low, high = scan.body_mm.min(axis=0) - (15, 8, 0), scan.body_mm.max(axis=0) + np.array([15, 25, 0])
    steps = ((high - low)[2] / 5.5, 0.4, 0.4)
    grid = scaling(steps, np.add(low[::-1], (3, 0, 0)))[[2, 1, 0, 3]]
    points_mm = transform(grid, np.moveaxis(np.indices((6, *((high - low)[1::-1] / 0.4).astype(int))), 0, -1))
    grey = (scan.density(scan.block.at(points_mm)) * 150 + 40).clip(0, 255)[..., None]
    colours = COLOURS[anatomy.labels.at(points_mm, order=0).astype(int)]
    cv2.imwrite(str(path), np.hstack(0.75 * grey + 0.3 * colours).clip(0, 255).astype(np.uint8))


def masks(data):
    """The contoured scans are resampled to 1.2 mm, as the product refuses their own voxels."""
    dice = []
    for each in load_contoured(data / "cbct" / "masked-ct", held_out=True):
        steps = 1.2 / each.grey.spacing_mm
        fine = each.grey.resampled(each.grey.to_patient_mm @ scaling(steps), each.grey.voxels.shape / steps)
        try:
            jaw = locate_jaw(as_volume(replace(fine, voxels=fine.voxels * 1500)))
        except Refusal:
            dice.append(0)
            continue
        labels = label_mandible(jaw.mandible, jaw.body)
        found = labels.resampled(fine.to_patient_mm, fine.voxels.shape, 0).voxels > 0.5
        true = each.mask.resampled(fine.to_patient_mm, fine.voxels.shape).voxels > 0.5
        dice.append(2 * (found & true).sum() / (found.sum() + true.sum()))
    print(f"  Dice of {len(dice)}: mean {np.mean(dice):.3f}, least {min(dice):.3f}")


def lesions(scans, model_for, count):
    rows, false, cleared = defaultdict(Counter), Counter(), Counter()
    for scan in scans:
        rng = np.random.default_rng(2028)  # the constants were tuned on other seeds
        for kind, size_mm in [(kind, size) for kind, sizes in SIZES_MM.items() for size in sizes] * count:
            if not (inserted := insert(scan, scan.volume, kind, size_mm, rng)):
                continue
            volume, lesion = inserted
            try:
                findings = result_of(volume, model_for(scan.name))
                regions, label = findings.regions, scan_verdict(findings).label
            except Refusal:
                regions, label = [], "refused"
            if kind == "hole" and size_mm >= 15:
                cleared[label] += 1
            if scan.name == TOO_COARSE:
                continue
            true = [region for region in regions if lesion.is_found_by(region)]
            counts = {
                "tried": 1,
                "found": bool(true),
                "sized": any(map(lesion.is_sized_by, true)),
                "crest": any(region.crest for region in true),
                "fragment": any(region.sequestrum for region in true),
            }
            rows[f"{kind} of {size_mm} mm"].update(counts)
            rows[f"all {kind if kind in ('dense', 'crater') else 'lytic'}"].update(counts)
            rows[f"all in {scan.name}"].update(counts)
            false[sum(not (lesion.is_at(region) or is_real(scan, region)) for region in regions)] += 1
    for name in sorted(rows, key=lambda name: (name.startswith("all"), name.startswith("all in"))):
        print(f"  {name}:", ", ".join(f"{what} {number:d}" for what, number in rows[name].items()))
    print("  scans by their number of false regions:", dict(sorted(false.items())))
    print("  holes of 15 mm or more, in all nine:", dict(cleared))


def random_tilts(rng):
    """Of 10 to 20 degrees, about any axis."""
    return [tuple(axis / np.linalg.norm(axis) * rng.uniform(10, 20)) for axis in rng.normal(size=(4, 3))]


def harmless_changes(scans, model_for):
    def findings(volume, model):
        found = result_of(volume, model)
        return scan_verdict(found).label, sorted((region.type, region.side) for region in found.regions)

    same, turns = defaultdict(list), [np.random.default_rng(seed) for seed in TILT_SEEDS]
    for scan in scans:
        model, sick, rng = model_for(scan.name), scan.volume, np.random.default_rng(1)
        for kind, size_mm, side in (("dense", 9, -1), ("hole", 12, 1)):
            tries = (insert(scan, sick, kind, size_mm, rng) for _ in range(20))
            sick = next((each[0] for each in tries if each and side * each[1].left_mm > 12), sick)
        for volume in (scan.volume, sick):
            clean = findings(volume, model)
            drawn = [each for turn in turns for each in random_tilts(turn)]
            for change, tilts in {"tilt": TILTS, "random tilt": drawn}.items():
                for degrees in tilts:
                    found = findings(tilted(scan, volume, degrees)[0], model)
                    same[change].append(found == clean)
                    if found != clean:
                        print(f"  {scan.name} at {np.round(degrees)}: {found[1]}, not {clean[1]}")
            voxels = volume.voxels.astype(np.int32)
            same["grey scale"].append(findings(replace(volume, voxels=voxels * 3 - 1500), model) == clean)
        mirror = scaling((1, 1, -1), (0, 0, voxels.shape[2] - 1))
        with TemporaryDirectory() as folder:
            write_series(as_volume(Block(sick.voxels[..., ::-1], sick.to_patient_mm @ mirror)), folder)
            files = sorted(Path(folder).iterdir())
            shuffled = read(random.Random(0).sample(files, len(files)))
        same["mirrored storage and shuffled files"].append(findings(shuffled, model) == clean)
    for change, each in same.items():
        print(f"  {change}: the same findings in {sum(each)} of {len(each)}")


def phantoms():
    counts = Counter()
    for seed in range(30):
        rng = np.random.default_rng(seed)
        options = {"voxel_mm": (0.6, 0.8, 1)[seed % 3], "teeth": seed % 4 > 0}
        counts["healthy cleared"] += not result_of(draw_jaw(seed, **options).volume).regions
        sites = rng.uniform(16, 46, 2) * (1, -1)
        drawn = [
            Lesion("sclerotic", sites[0], rng.uniform(6, 11)),
            Lesion("lytic", sites[1], rng.uniform(10, 16)),
        ]
        found = {(r.type, r.side) for r in result_of(draw_jaw(seed, lesions=drawn, **options).volume).regions}
        counts.update(
            {"dense found": ("sclerotic", "left") in found, "lytic found": ("lytic", "right") in found}
        )
    print("  of 30:", dict(counts))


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
@click.option("--only", type=click.IntRange(1, 7), multiple=True, help="Run these parts alone.")
@click.option("--count", default=4, help="Lesions of each kind and size in each scan.")
@click.option("--pictures", type=click.Path(exists=True, path_type=Path), help="A folder for the masks.")
def main(data, only, count, pictures):
    """DATA is the folder that holds cbct/."""
    if not only or 7 in only:  # first: a child inherits its parent's peak of memory
        print("7. A 600 x 600 x 450 scan")
        large_scan()
    scans = [load_scan(data, name) for name in SCANS]
    lines = cache(lambda: training_lines(scans))
    model_for = cache(lambda name: build_model([each for each in lines() if each.scan != name]))
    parts = {
        "The nine scans as they are": lambda: as_they_are(data, scans, model_for, pictures),
        "The mask, on contours left out of training": lambda: masks(data),
        "Inserted lesions": lambda: lesions(scans, model_for, count),
        "Tilts, grey scale, mirrored storage, shuffled files": lambda: harmless_changes(scans, model_for),
        "Phantoms": phantoms,
        "Cortical width of phantoms": cortical_widths,
    }
    for number, (title, run) in enumerate(parts.items(), 1):
        if not only or number in only:
            print(f"{number}. {title}", flush=True)
            run()


if __name__ == "__main__":
    main()
