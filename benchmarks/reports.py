"""How long a caller waits for a report that has not been rendered yet, and for a correction, over HTTP.

python -m benchmarks.reports [--image PANORAMIC.png] [SLICES...]
"""

import io
import statistics
import tempfile
from functools import partial
from pathlib import Path

import click
import cv2

from benchmarks.analysis import write_scan
from benchmarks.service import times_ms
from mandiscan.phantoms.dicom import panoramic_dataset
from mandiscan.phantoms.panoramic import draw_panoramic
from tests.support.service import running_service

REPEATS = 5
OF_BOTH = ("overlay.png", "report.pdf", "sr.dcm", "overlay.dcm", "report.dcm", "fhir.json", "letter.pdf")
OF_PANORAMIC = ("preview.jpg",)
OF_SCAN = (
    *("lines.csv", "viewer.json", "slices.jpg", "arch.jpg"),
    *("sections.json", "sections.jpg", "panorama.jpg", "mask.nii.gz", "seg.dcm"),
)


def panoramic(image):
    """As DICOM, since the DICOM reports need a study."""
    dataset = panoramic_dataset(draw_panoramic(mm_per_px=0.08))
    if image:
        dataset.set_pixel_data(cv2.imread(image, cv2.IMREAD_GRAYSCALE), "MONOCHROME2", 8)
    dataset.save_as(file := io.BytesIO(), enforce_file_format=True)
    return file.getvalue()


def show(name, measure):
    click.echo(f"  {name:24}{statistics.median(measure() for _ in range(REPEATS)):6.0f} ms")


def time_analysis(service, body, names):
    clinic = service.new_clinic()
    client, id = clinic.client(), clinic.analyse(body)["id"]
    storage = service.store.storage

    def first_request_ms(name):
        folder = f"reports/{id}"
        storage.remove(folder, [file for file in storage.sizes(folder) if "/evidence-" not in file])
        return times_ms(lambda: client.get(f"/v1/analyses/{id}/{name}").raise_for_status(), 1)[0]

    def post(route, fields):
        nonlocal id
        answer = client.post(f"/v1/analyses/{id}/{route}", json=fields).raise_for_status().json()
        assert answer.get("status", "succeeded") == "succeeded", answer
        id = answer.get("id", id)

    for name in (*OF_BOTH, *names):
        show(name, partial(first_request_ms, name))
    ages = iter(range(60, 60 + REPEATS))
    for name, action in {
        "a review": lambda: post("reviews", {"decision": "confirmed"}),
        "a corrected age": lambda: post("reanalyses?wait=30", {"age": next(ages)}),
    }.items():
        show(name, lambda action=action: times_ms(action, 1)[0])


@click.command(help=__doc__)
@click.option("--image", type=click.Path(exists=True, dir_okay=False), help="By default, a phantom.")
@click.argument("sizes", nargs=-1, type=int)
def main(image, sizes):
    with tempfile.TemporaryDirectory() as folder, running_service(Path(folder, "service")) as service:
        click.echo("Panoramic")
        time_analysis(service, panoramic(image), OF_PANORAMIC)
        for slices in sizes or (100, 1000):
            click.echo(f"Scan of {slices} slices")
            time_analysis(service, write_scan(Path(folder, f"{slices}.zip"), slices).read_bytes(), OF_SCAN)


if __name__ == "__main__":
    main()
