"""How fast an archive in Orthanc is screened, beside the bare retrieval of the same files.

python -m benchmarks.screening [--studies 100 --studies 1000] [--image PANORAMIC.png] [dicomweb get move]
"""

import http.client
import io
import tempfile
import time
from collections import Counter
from datetime import date, timedelta
from pathlib import Path

import click
import cv2
import httpx
import numpy as np
import psutil
from pydicom.uid import generate_uid

from mandiscan.client import Client
from mandiscan.phantoms.dicom import panoramic_dataset
from mandiscan.phantoms.panoramic import draw_panoramic
from tests.support.orthanc import running_orthanc
from tests.support.pacs import accepts_associations
from tests.support.service import free_port, running_service, wait_for

PARTS = ("api", "redis", "dicom", "sweeper", "panoramic")


def fill(orthanc, studies, image):
    """16-bit panoramics of about 7 MB, four on each day. Returns the path of each one's series."""
    dataset = panoramic_dataset(draw_panoramic(4.6, mm_per_px=0.086))
    pixels = cv2.imread(image, cv2.IMREAD_GRAYSCALE) if image else dataset.pixel_array
    pixels = pixels.astype(np.uint16) * 16
    dataset.update({"Modality": "PX", "WindowCenter": 2048, "WindowWidth": 4096})
    paths = []
    for number in range(studies):
        pixels[0, :2] = divmod(number, 4096)  # one image under many patients would be marked as a conflict
        dataset.set_pixel_data(pixels, "MONOCHROME2", 12)
        study, series = generate_uid(), generate_uid()
        dataset.update({"StudyInstanceUID": study, "SeriesInstanceUID": series, "PatientID": f"P{number}"})
        dataset.SOPInstanceUID, dataset.StudyDate = generate_uid(), date(2020, 1, 1) + timedelta(number // 4)
        dataset.save_as(file := io.BytesIO(), enforce_file_format=True)
        orthanc.client.post("/instances", content=file.getvalue()).raise_for_status()
        paths.append(f"/dicom-web/studies/{study}/series/{series}")
    return paths, file.tell()


def bare_s(orthanc, paths):
    """One connection asks for each series, uncompressed, and drops it."""
    connection = http.client.HTTPConnection("127.0.0.1", orthanc.http_port)
    started = time.perf_counter()
    for path in paths:
        connection.request("GET", path, headers={"Accept": 'multipart/related; type="application/dicom"'})
        response = connection.getresponse()
        assert response.status == httpx.codes.OK
        response.read()
    return time.perf_counter() - started


def cpu_s(service, orthanc):
    def spent(pid):
        process = psutil.Process(pid)
        return sum(sum(one.cpu_times()[:2]) for one in [process, *process.children()])

    pids = {name: service.pid(name) for name in PARTS} | {"Orthanc": orthanc.process.pid}
    return Counter({name: spent(pid) for name, pid in pids.items()} | {"this": time.process_time()})


def screen(service, orthanc, clinic, protocol, studies):
    client = Client(service.url, clinic.key())
    client.set_source("pacs", **orthanc.source(protocol))
    started = time.perf_counter()
    *_, last = client.watch_screening(client.screen("pacs").id, every_s=0.1)
    assert (last.status, last.measured + last.not_measured) == ("finished", studies), last
    return time.perf_counter() - started


@click.command(help=__doc__)
@click.argument("protocols", nargs=-1, type=click.Choice(["dicomweb", "get", "move"]))
@click.option("--studies", "sizes", type=int, multiple=True, default=[100, 1000], show_default=True)
@click.option("--image", type=click.Path(exists=True, dir_okay=False), help="By default, a phantom.")
def main(protocols, sizes, image):
    for studies in sizes:
        port = free_port()
        with (
            tempfile.TemporaryDirectory() as folder,
            running_orthanc(Path(folder), listener_port=port) as orthanc,
            running_service(
                Path(folder, "ours"), DICOM_PORT=port, DICOM_CALLERS="ORTHANC@127.0.0.1=move"
            ) as service,
        ):
            paths, size = fill(orthanc, studies, image)
            wait_for(lambda port=port: accepts_associations(port))
            bare_s(orthanc, paths)  # so that both find the files in the page cache
            before = cpu_s(service, orthanc)
            bare = bare_s(orthanc, paths)
            bare_cpu = (cpu_s(service, orthanc) - before).total()
            click.echo(f"{studies} studies of {size / 1e6:.1f} MB")
            click.echo(f"  bare: {1000 * bare / studies:.1f} ms each, {1000 * bare_cpu / studies:.1f} of CPU")
            for protocol in protocols or ("dicomweb", "get", "move"):
                clinic = service.new_clinic()
                clinic.name, before = protocol, cpu_s(service, orthanc)
                seconds = screen(service, orthanc, clinic, protocol, studies)
                spent = cpu_s(service, orthanc) - before
                click.echo(
                    f"  {protocol}: {studies / seconds:.1f} a second, {seconds / bare:.1f} times the bare"
                )
                each = (f"{name} {1000 * total / studies:.1f}" for name, total in spent.items())
                click.echo(f"    ms of CPU for each: {', '.join(each)}")


if __name__ == "__main__":
    main()
