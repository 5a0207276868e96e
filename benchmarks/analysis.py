"""A whole analysis through the library, the command line and REST, each beside the cost of decoding.

python -m benchmarks.analysis DATA
"""

import statistics
import subprocess
import sys
import tempfile
import zipfile
from functools import partial
from pathlib import Path

import click
import cv2

from benchmarks.reading import stack_zip
from benchmarks.service import Client, decode_ms, times_ms
from mandiscan import analyse
from mandiscan.phantoms.cbct import draw_jaw
from mandiscan.phantoms.cbct_series import write_series
from mandiscan.reading.images import Volume
from tests.support.service import running_service

PANORAMICS = ("low-resolution/124.jpg", "dc1000/702.jpg", "abdi/93.png", "abdi/45.png")
SCAN_SHAPE = (290, 512, 512)  # 152 MB


def write_scan(path, slices, method=zipfile.ZIP_STORED):
    """One phantom jaw, cut into this many slices of 512 x 512."""
    jaw = draw_jaw(voxel_mm=0.25).volume
    chosen = [round(index * (len(jaw.voxels) - 1) / (slices - 1)) for index in range(slices)]
    voxels = [
        cv2.resize(jaw.voxels[index], SCAN_SHAPE[1:], interpolation=cv2.INTER_NEAREST) for index in chosen
    ]
    shrink = [old / new for old, new in zip(jaw.voxels.shape, (slices, *SCAN_SHAPE[1:]), strict=True)]
    spacing_mm = tuple(0.25 * each for each in shrink)
    folder = path.with_suffix("")
    write_series(Volume(voxels, spacing_mm, jaw.to_patient_mm * (*shrink, 1)), folder)
    with zipfile.ZipFile(path, "w", method) as archive:
        for file in folder.iterdir():
            archive.write(file, file.name)
    return path


def median_ms(action, repeats):
    action()
    return statistics.median(times_ms(action, repeats))


def through_rest(client, body):
    assert client.result(client.submit(body))["status"] == "succeeded"


def run(*arguments):
    return median_ms(lambda: subprocess.run(arguments, check=True, capture_output=True), 7)


def row(name, baseline_ms, *ours_ms):
    ours = " | ".join(f"{ms:.0f} ms ({ms / baseline_ms:.1f}x)" for ms in ours_ms)
    print(f"| {name} | {baseline_ms:.0f} ms | {ours} |", flush=True)


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(data):
    cv2.setNumThreads(0)
    with tempfile.TemporaryDirectory() as name, running_service(Path(name, "service")) as service:
        client = Client(service.new_clinic())
        print("| Input | Bare decode | Library | REST, upload to polled result |\n|---|---|---|---|")
        for name_in_data in PANORAMICS:
            image = (data / "panoramic" / name_in_data).read_bytes()
            ways = (partial(analyse, image), partial(through_rest, client, image))
            row(f"`{name_in_data}`", decode_ms(image), *(median_ms(way, 30) for way in ways))
        scans = {
            "29 slices, ZIP": write_scan(Path(name, "few.zip"), SCAN_SHAPE[0] // 10),
            "290 slices (152 MB), ZIP": write_scan(Path(name, "stored.zip"), SCAN_SHAPE[0]),
            "The same, deflated": write_scan(Path(name, "deflated.zip"), SCAN_SHAPE[0], zipfile.ZIP_DEFLATED),
        }
        for title, path in scans.items():
            ways = (
                partial(stack_zip, path),
                partial(analyse, path),
                partial(through_rest, client, path.read_bytes()),
            )
            row(title, *(median_ms(way, 5) for way in ways))

        print("\n| Command, cold | Importing cv2, pydicom, pydantic | Ours |\n|---|---|---|")
        command = Path(sys.executable).with_name("mandiscan")
        subprocess.run(
            [command, "sample", sample := Path(name, "sample.dcm")], check=True, capture_output=True
        )
        imports_ms = run(sys.executable, "-c", "import cv2, pydicom, pydantic")
        row("`--help`", imports_ms, run(command, "--help"))
        row("`analyse`, PNG", imports_ms, run(command, "analyse", data / "panoramic" / PANORAMICS[-1]))
        row("`analyse`, DICOM", imports_ms, run(command, "analyse", sample))
        row("`analyse`, 152 MB ZIP", imports_ms, run(command, "analyse", Path(name, "stored.zip")))


if __name__ == "__main__":
    main()
