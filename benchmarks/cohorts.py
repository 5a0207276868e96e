"""How the time of `evaluate` and `train` grows with a cohort, start-up included.

python -m benchmarks.cohorts
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

from mandiscan.phantoms.panoramic import draw_panoramic

SIZES = {"features": (100, 1000, 10_000, 100_000), "images": (20, 200)}


def feature_table(rows: int, folder: Path) -> list[str]:
    ill = np.arange(rows) % 2
    features = np.random.default_rng(0).normal(0, 0.8, (rows, 4)) + np.outer(3.8 - 0.7 * ill, [1, 0, 0, 0])
    lines = [",".join(map(str, (row, ill[row], *features[row].round(3)))) for row in range(rows)]
    return ["patient_id,label,mean,variance,skewness,kurtosis", *lines]


def image_table(rows: int, folder: Path) -> list[str]:
    for row in range(rows):
        if not (path := folder / f"{row}.png").exists():
            cv2.imwrite(path, draw_panoramic(4 - row % 2 + row / 400, seed=row).pixels)
    return ["file,patient_id,label,mm_per_px", *(f"{row}.png,{row},{row % 2},0.08" for row in range(rows))]


def seconds(command: str, folder: Path) -> float:
    start = time.perf_counter()
    arguments = [sys.executable, "-m", "mandiscan_cli", command, "cohort.csv"]
    subprocess.run(arguments, cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - start


def main() -> None:
    print("| Cohort | Rows | `evaluate` | `train` |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for kind, table in [("features", feature_table), ("images", image_table)]:
            for rows in SIZES[kind]:
                (folder / "cohort.csv").write_text("\n".join(table(rows, folder)))
                times = " | ".join(f"{seconds(command, folder):.1f} s" for command in ("evaluate", "train"))
                print(f"| {kind} | {rows:,} | {times} |", flush=True)


if __name__ == "__main__":
    main()
