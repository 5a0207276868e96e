"""How much processor time each report takes to render, from a result and its stored files.

python -m benchmarks.reports
"""

import statistics
import tempfile
import time
import timeit
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import click
import cv2
import numpy as np
from pydicom.uid import generate_uid

from mandiscan.analysis import examine
from mandiscan.cbct.block import scaling
from mandiscan.cbct.evidence import Evidence
from mandiscan.judging.judge import judge_again
from mandiscan.phantoms.cbct import Lesion, draw_jaw
from mandiscan.phantoms.cbct_series import write_series
from mandiscan.phantoms.dicom import panoramic_dataset
from mandiscan.phantoms.panoramic import draw_panoramic
from mandiscan.reading.limits import MAX_SLICES
from mandiscan.reading.source_grid import SourceGrid
from mandiscan.reports import cbct_lines, cbct_mask, cbct_overlay, cbct_viewer, panoramic_overlay
from mandiscan.reports.dicom import wrapped
from mandiscan.reports.dicom.seg import render_seg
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
    pdf = render_pdf(subject, png, seen.evidence)
    of_scan = {
        "lines.csv": cbct_lines.write_lines,
        "viewer.json": cbct_viewer.describe_viewer,
        "slices.jpg": cbct_viewer.draw_slices,
        "arch.jpg": cbct_viewer.draw_arches,
        "sections.json": cbct_viewer.write_sections,
        "sections.jpg": cbct_viewer.draw_sections,
        "panorama.jpg": cbct_viewer.draw_panorama,
        "mask.nii.gz": cbct_mask.write_mask,
        "seg.dcm": lambda evidence, _: render_seg(subject, evidence),
    }
    bound = {name: partial(render, seen.evidence, seen.result) for name, render in of_scan.items()}
    return (bound if seen.evidence else {}) | {
        "overlay.png": overlay,
        "report.pdf, given the overlay": lambda: render_pdf(subject, png, seen.evidence),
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


def in_slices(seen, count):
    """As if the same field had been stored in so many slices of 640 by 640."""
    evidence, shape = Evidence.from_bytes(seen.evidence), (count, 640, 640)
    uids = seen.header.origin.sources[0].instance_uids = [generate_uid() for _ in range(count)]
    grid = evidence.anatomy.source
    to_patient_mm = grid.to_patient_mm @ scaling(np.divide(grid.shape, shape))
    finer = SourceGrid.of(shape, to_patient_mm, slices=[(uid, None) for uid in uids])
    return replace(
        seen, evidence=replace(evidence, anatomy=replace(evidence.anatomy, source=finer)).to_bytes()
    )


@click.command()
def main():
    cv2.setNumThreads(0)  # as in a worker
    with tempfile.TemporaryDirectory() as folder:
        film, scan = Path(folder, "film.dcm"), Path(folder, "scan")
        panoramic_dataset(draw_panoramic()).save_as(film, enforce_file_format=True)
        write_series(draw_jaw(voxel_mm=0.25, lesions=[Lesion("sclerotic", -25, 10)]).volume, scan)
        show("Panoramic", examine([film], Options()))
        seen = examine([scan], Options())
    # Only the labels and the references grow with the slices: the pictures are of a fixed size.
    for slices in (100, 1000, MAX_SLICES):
        show(f"Scan of {slices} slices", in_slices(seen, slices))


if __name__ == "__main__":
    main()
