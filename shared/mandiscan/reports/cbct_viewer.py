"""What a page needs to step through a scan: two stacks of frames, and how to read them."""

import cv2
import numpy as np

from mandiscan.cbct.block import Array
from mandiscan.cbct.evidence import JPEG, Evidence
from mandiscan.schemas.results.cbct import CbctResult, Viewer, ViewerRegion, ViewerSlice

ARCH_PX_PER_PLACE = 4  # places are 1 mm apart
ARCH_HEIGHT_PX = 96


def flattened_arch(seen: Evidence, frame: Array, index: int) -> Array:
    """One frame along its centreline, with the cheek at the top and the patient's right on the left."""
    width_px = len(seen.arch_mm) * ARCH_PX_PER_PLACE
    centres = seen.centrelines_px[index]
    normals = np.gradient(centres, axis=0)[:, ::-1] * (1, -1)
    offsets = (ARCH_HEIGHT_PX / 2 - 0.5 - np.arange(ARCH_HEIGHT_PX)) / ARCH_PX_PER_PLACE
    places = cv2.resize(
        (centres + offsets[:, None, None] * normals).astype(np.float32), (width_px, ARCH_HEIGHT_PX)
    )
    return cv2.remap(frame, places[..., 0], places[..., 1], cv2.INTER_LINEAR)


def place_region(seen: Evidence, number: int) -> ViewerRegion:
    frames, columns = np.nonzero(seen.regions == number)
    middle = np.hypot(frames - frames.mean(), columns - columns.mean()).argmin()
    return ViewerRegion(
        slice=frames[middle],
        point=seen.centrelines_px[frames[middle], columns[middle]].astype(float).round(1).tolist(),
        columns=(columns.min(), columns.max()),
        slices=(frames.min(), frames.max()),
    )


def draw_slices(evidence: bytes, result: CbctResult) -> bytes:
    """slices.jpg"""
    return _stacked(Evidence.from_bytes(evidence).frames())


def draw_arches(evidence: bytes, result: CbctResult) -> bytes:
    """arch.jpg"""
    seen = Evidence.from_bytes(evidence)
    arches = [flattened_arch(seen, frame, index) for index, frame in enumerate(seen.frames())]
    return _stacked(np.stack(arches))


def _stacked(frames: Array) -> bytes:
    return cv2.imencode(".jpg", frames.reshape(-1, frames.shape[-1]), JPEG)[1].tobytes()


def describe_viewer(evidence: bytes, result: CbctResult) -> bytes:
    """viewer.json"""
    seen = Evidence.from_bytes(evidence)
    _, height_px, width_px = seen.frames().shape
    slices = [
        ViewerSlice(
            z_mm=round(z_mm, 2),
            centreline=[
                p if on else None for p, on in zip(line.astype(float).round(1).tolist(), traced, strict=True)
            ],
            scores=np.where(np.isnan(scores), np.array(None), scores.astype(float).round(3)).tolist(),
        )
        for z_mm, line, traced, scores in zip(
            seen.z_mm, seen.centrelines_px, seen.traced, seen.scores, strict=True
        )
    ]
    viewer = Viewer(
        slice_size_px=(width_px, height_px),
        arch_size_px=(len(seen.arch_mm) * ARCH_PX_PER_PLACE, ARCH_HEIGHT_PX),
        mm_per_px=float(seen.mm_per_px),
        threshold=float(seen.threshold),
        arch_mm=(seen.arch_mm[0], seen.arch_mm[-1]),
        slices=slices,
        regions=[place_region(seen, number + 1) for number in range(len(result.regions))],
    )
    return viewer.model_dump_json().encode()
