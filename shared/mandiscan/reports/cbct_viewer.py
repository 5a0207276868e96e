"""What a page needs to step through a scan: stacks of frames, and how to read them."""

import cv2
import numpy as np

from mandiscan.cbct.block import Array, transform
from mandiscan.cbct.evidence import JPEG, Anatomy, Evidence
from mandiscan.reports.cbct_labels import anatomy_of
from mandiscan.reports.cbct_sections import (
    centre_place,
    cross_sections,
    describe_sections,
    panoramic_view,
    region_places,
)
from mandiscan.schemas.results.cbct import CbctResult, Region, Viewer, ViewerRegion, ViewerSlice

ARCH_PX_PER_PLACE = 4  # places are 1 mm apart
ARCH_HEIGHT_PX = 96


def flattened_arch(evidence: Evidence, frame: Array, index: int) -> Array:
    """One frame along its centreline, with the cheek at the top and the patient's right on the left."""
    width_px = len(evidence.arch_mm) * ARCH_PX_PER_PLACE
    centres = evidence.centrelines_px[index]
    normals = np.gradient(centres, axis=0)[:, ::-1] * (1, -1)
    offsets = (ARCH_HEIGHT_PX / 2 - 0.5 - np.arange(ARCH_HEIGHT_PX)) / ARCH_PX_PER_PLACE
    places = cv2.resize(
        (centres + offsets[:, None, None] * normals).astype(np.float32), (width_px, ARCH_HEIGHT_PX)
    )
    return cv2.remap(frame, places[..., 0], places[..., 1], cv2.INTER_LINEAR)


def place_regions(evidence: Evidence, result: CbctResult) -> list[ViewerRegion]:
    return [
        _by_labels(evidence, evidence.anatomy, number, region)
        if evidence.anatomy
        else _by_lines(evidence, number)
        for number, region in enumerate(result.regions, 1)
    ]


def _by_labels(evidence: Evidence, anatomy: Anatomy, number: int, region: Region) -> ViewerRegion:
    columns, heights = region_places(anatomy, number)
    column, height = centre_place(anatomy, region.centre_mm)
    frames = np.rint([height, *heights]).clip(0, len(evidence.z_mm) - 1).astype(int)
    _, y, x = transform(np.linalg.inv(anatomy.frames_to_patient_mm), region.centre_mm).round(1)
    return ViewerRegion(
        slice=frames[0],
        point=(x, y),
        columns=(columns.min(initial=column), columns.max(initial=column)),
        slices=(frames.min(), frames.max()),
    )


def _by_lines(evidence: Evidence, number: int) -> ViewerRegion:
    """Evidence of version 1 knows a region only by its lines."""
    frames, columns = np.nonzero(evidence.regions == number)
    middle = np.hypot(frames - frames.mean(), columns - columns.mean()).argmin()
    return ViewerRegion(
        slice=frames[middle],
        point=evidence.centrelines_px[frames[middle], columns[middle]].astype(float).round(1).tolist(),
        columns=(columns.min(), columns.max()),
        slices=(frames.min(), frames.max()),
    )


def _jpeg(picture: Array) -> bytes:
    """Frames are stacked top to bottom."""
    stacked = picture.reshape(-1, picture.shape[-1])
    return cv2.imencode(".jpg", stacked, JPEG)[1].tobytes()


def draw_slices(evidence_npz: bytes, result: CbctResult) -> bytes:
    """slices.jpg"""
    evidence = Evidence.from_bytes(evidence_npz)
    return _jpeg(evidence.frames()) if evidence.jpeg is None else evidence.jpeg.tobytes()


def draw_sections(evidence_npz: bytes, result: CbctResult) -> bytes:
    """sections.jpg"""
    return _jpeg(cross_sections(anatomy_of(Evidence.from_bytes(evidence_npz))))


def draw_panorama(evidence_npz: bytes, result: CbctResult) -> bytes:
    """panorama.jpg"""
    return _jpeg(panoramic_view(anatomy_of(Evidence.from_bytes(evidence_npz))))


def write_sections(evidence_npz: bytes, result: CbctResult) -> bytes:
    """sections.json"""
    return describe_sections(Evidence.from_bytes(evidence_npz), result).model_dump_json().encode()


def draw_arches(evidence_npz: bytes, result: CbctResult) -> bytes:
    """arch.jpg"""
    evidence = Evidence.from_bytes(evidence_npz)
    arches = [flattened_arch(evidence, frame, index) for index, frame in enumerate(evidence.frames())]
    return _jpeg(np.stack(arches))


def describe_viewer(evidence_npz: bytes, result: CbctResult) -> bytes:
    """viewer.json"""
    evidence = Evidence.from_bytes(evidence_npz)
    _, height_px, width_px = evidence.anatomy.frames_shape if evidence.anatomy else evidence.frames().shape
    slices = [
        ViewerSlice(
            z_mm=round(z_mm, 2),
            centreline=[
                p if on else None for p, on in zip(line.astype(float).round(1).tolist(), traced, strict=True)
            ],
            scores=np.where(np.isnan(scores), np.array(None), scores.astype(float).round(3)).tolist(),
        )
        for z_mm, line, traced, scores in zip(
            evidence.z_mm, evidence.centrelines_px, evidence.traced, evidence.scores, strict=True
        )
    ]
    viewer = Viewer(
        slice_size_px=(width_px, height_px),
        arch_size_px=(len(evidence.arch_mm) * ARCH_PX_PER_PLACE, ARCH_HEIGHT_PX),
        mm_per_px=float(evidence.mm_per_px),
        threshold=float(evidence.threshold),
        arch_mm=(evidence.arch_mm[0], evidence.arch_mm[-1]),
        slices=slices,
        regions=place_regions(evidence, result),
        has_sections=evidence.anatomy is not None,
    )
    return viewer.model_dump_json().encode()
