"""How much processor time each report takes to render, from a result and its stored files.

python -m benchmarks.reports
"""

import statistics
import tempfile
import time
import timeit
from datetime import UTC, datetime
from pathlib import Path

import click
import cv2
from pydicom.uid import generate_uid

from mandiscan.analysis import examine
from mandiscan.judging.judge import judge_again
from mandiscan.phantoms.cbct import draw_jaw
from mandiscan.phantoms.cbct_series import write_series
from mandiscan.phantoms.dicom import panoramic_dataset
from mandiscan.phantoms.panoramic import draw_panoramic
from mandiscan.reports import cbct_overlay, panoramic_overlay
from mandiscan.reports.dicom import wrapped
from mandiscan.reports.dicom.sr import render_sr
from mandiscan.reports.health_record.fhir import render_bundle
from mandiscan.reports.health_record.oru import render_oru
from mandiscan.reports.pdf import render_pdf
from mandiscan.reports.subject import Subject
from mandiscan.schemas.options import Options


def renderers(seen):
    subject = Subject("benchmark", datetime.now(UTC), seen.header, seen.result)

    def overlay():
        if seen.evidence:
            return cbct_overlay.draw_overlay(seen.evidence, seen.result)
        return panoramic_overlay.draw_overlay(seen.image, seen.result)

    png = overlay()
    pdf = render_pdf(subject, png)
    return {
        "overlay.png": overlay,
        "report.pdf, given the overlay": lambda: render_pdf(subject, png),
        "sr.dcm": lambda: render_sr(subject),
        "overlay.dcm, given the overlay": lambda: wrapped.render_secondary_capture(subject, png),
        "report.dcm, given the PDF": lambda: wrapped.render_encapsulated_pdf(subject, pdf),
        "fhir.json, given the PDF": lambda: render_bundle(subject, pdf),
        "HL7 message": lambda: render_oru(subject),
        "judging again": lambda: judge_again(seen.result, seen.header.patient),
    }


def show(title, seen):
    click.echo(title)
    for name, render in renderers(seen).items():
        seconds = statistics.median(timeit.repeat(render, timer=time.process_time, number=1))
        click.echo(f"  {name:34}{1000 * seconds:7.1f} ms")


@click.command()
def main():
    cv2.setNumThreads(0)  # as in a worker
    with tempfile.TemporaryDirectory() as folder:
        film, scan = Path(folder, "film.dcm"), Path(folder, "scan")
        panoramic_dataset(draw_panoramic()).save_as(film, enforce_file_format=True)
        write_series(draw_jaw(voxel_mm=0.25).volume, scan)
        show("Panoramic", examine([film], Options()))
        seen = examine([scan], Options())
    # Only the references grow with the slices: the pictures are of slabs of a fixed thickness.
    for slices in (100, 1000, 10_000):
        seen.header.origin.sources[0].instance_uids = [generate_uid() for _ in range(slices)]
        show(f"Scan of {slices} slices", seen)


if __name__ == "__main__":
    main()
