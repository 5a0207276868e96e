"""Time and memory of reading, each beside what the bare library needs for the same files.

python -m benchmarks.reading [SLICES]
"""

import io
import sys
import tempfile
import time
import tracemalloc
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import nibabel
import nrrd
import numpy as np
import pydicom

from mandiscan.phantoms.cbct_series import write_series
from mandiscan.phantoms.panoramic import draw_panoramic
from mandiscan.reading import read
from mandiscan.reading.folders import separate
from mandiscan.reading.images import Volume


def seconds(work: Callable[[], object], runs: int) -> float:
    """The least CPU time of some runs."""
    times = []
    for _ in range(runs):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def peak_mb(work: Callable[[], object]) -> float:
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def stack_folder(folder: Path) -> object:
    return np.stack([pydicom.dcmread(path).pixel_array for path in sorted(folder.iterdir())])


def stack_zip(path: Path) -> object:
    with zipfile.ZipFile(path) as archive:
        return np.stack(
            [pydicom.dcmread(io.BytesIO(archive.read(n))).pixel_array for n in archive.namelist()]
        )


def load_nifti(path: Path) -> object:
    return np.asarray(nibabel.load(path, mmap=False).dataobj)


def read_headers(folder: Path) -> object:
    return [pydicom.dcmread(path, stop_before_pixels=True).PatientID for path in folder.iterdir()]


def compare(name: str, source: Path | bytes, baseline: Callable[[], object], runs: int) -> None:
    ours = partial(read, [source])
    our_s, their_s = seconds(ours, runs), seconds(baseline, runs)
    print(
        f"| {name} | {our_s * 1e3:.0f} | {their_s * 1e3:.0f} | {our_s / their_s:.2f} | {peak_mb(ours):.0f} |"
    )


def main(slices: int) -> None:
    print("| Input | read, ms | Bare library, ms | Ratio | Peak, MB |\n|---|---|---|---|---|")
    png = cv2.imencode(".png", draw_panoramic().pixels)[1]
    compare("Panoramic PNG", png.tobytes(), lambda: cv2.imdecode(png, cv2.IMREAD_UNCHANGED), runs=20)

    # Noise of a real scan's strength, so that the slices deflate as little as real ones do.
    noise = np.random.default_rng(0).normal(1000, 40, (600, 600)).astype(np.int16)
    to_patient_mm = np.diag([0.25, 0.25, 0.25, 1])[[2, 1, 0, 3]]
    volume = Volume(np.broadcast_to(noise, (slices, 600, 600)), (0.25, 0.25, 0.25), to_patient_mm)
    size = f"{volume.voxels.nbytes / 1e6:.0f} MB scan"
    with tempfile.TemporaryDirectory() as name:
        folder, packed = Path(name, "scan"), Path(name, "scan.zip")
        write_series(volume, folder)
        compare(f"{size}, folder", folder, partial(stack_folder, folder), runs=3)
        for label, method in (("stored", zipfile.ZIP_STORED), ("deflated", zipfile.ZIP_DEFLATED)):
            with zipfile.ZipFile(packed, "w", method, compresslevel=1) as archive:
                for path in folder.iterdir():
                    archive.write(path, path.name)
            compare(f"{size}, {label} ZIP", packed, partial(stack_zip, packed), runs=3)
        for file_name in ("scan.nii", "scan.nii.gz"):
            nibabel.Nifti1Image(volume.voxels.T, np.diag([0.25, 0.25, 0.25, 1])).to_filename(
                path := Path(name, file_name)
            )
            compare(f"{size}, {file_name}", path, partial(load_nifti, path), runs=3)
        placed = {"space": "LPS", "space directions": np.eye(3) / 4}
        nrrd.write(str(path := Path(name, "scan.nrrd")), volume.voxels.T, placed, compression_level=1)
        compare(f"{size}, scan.nrrd", path, partial(nrrd.read, str(path)), runs=3)
        headers = partial(read_headers, folder)
        our_s, their_s = seconds(partial(separate, [folder]), 3), seconds(headers, 3)
        print(
            f"| Sorting {slices} slices | {our_s * 1e3:.0f} | {their_s * 1e3:.0f} | {our_s / their_s:.2f} | |"
        )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 210)
