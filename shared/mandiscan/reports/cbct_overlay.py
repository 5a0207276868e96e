"""A scan's overlay: an axial slice with its centreline, the flattened arch, and the map of scores."""

import cv2
import numpy as np

from mandiscan.cbct.block import Array
from mandiscan.cbct.evidence import Evidence
from mandiscan.reports.cbct_viewer import flattened_arch, place_regions
from mandiscan.schemas.results.cbct import CbctResult

SIZE_PX = (640, 1440)
SLICE_BOX = (24, 56, 620, 520)  # left, top, width, height
ARCH_BOX = (690, 56, 725, 120)
MAP_BOX = (690, 236, 725, 200)
KEY_PX = 140
# Blue, green, red. The two marks differ in lightness too, for readers who do not see the hues.
PAPER, INK, CENTRELINE, REGION = (24, 20, 18), (235, 235, 235), (230, 170, 40), (60, 220, 255)
NOT_EXAMINED = (52, 48, 46)


def draw_overlay(evidence_npz: bytes, result: CbctResult) -> bytes:
    """A PNG of the slice through the most suspect region or, with none, the middle one."""
    evidence = Evidence.from_bytes(evidence_npz)
    regions = place_regions(evidence, result)
    index = regions[0].slice if regions else len(evidence.z_mm) // 2
    frame = evidence.anatomy.frame(index) if evidence.anatomy else evidence.frames()[index]
    canvas = np.full((*SIZE_PX, 3), PAPER, np.uint8)

    left, top, width, height = SLICE_BOX
    zoom = min(width / frame.shape[1], height / frame.shape[0])
    box = (left, top, round(frame.shape[1] * zoom), round(frame.shape[0] * zoom))
    _panel(canvas, box, frame, f"Axial slice at z = {evidence.z_mm[index]:.1f} mm, with its centreline")
    points = (evidence.centrelines_px[index] + 0.5) * zoom + (left, top)
    cv2.polylines(
        canvas,
        [np.rint(points[evidence.traced[index]] * 8).astype(np.int32)],
        False,
        CENTRELINE,
        1,
        cv2.LINE_AA,
        3,
    )
    _panel(
        canvas, ARCH_BOX, flattened_arch(evidence, frame, index), "The same slice, flattened along the arch"
    )
    _panel(
        canvas,
        MAP_BOX,
        _score_map(evidence),
        "Scores along the arch and through the slices",
        cv2.INTER_NEAREST,
    )

    left, top, width, height = MAP_BOX
    column_px, row_px = width / len(evidence.arch_mm), height / len(evidence.z_mm)
    level = round(top + height - (index + 0.5) * row_px)
    cv2.arrowedLine(canvas, (left - 22, level), (left - 3, level), CENTRELINE, 2, cv2.LINE_AA, tipLength=0.4)
    for place in np.nonzero(evidence.arch_mm % 20 == 0)[0]:
        _write(
            canvas,
            f"{abs(evidence.arch_mm[place]):.0f} mm",
            left + place * column_px - 18,
            top + height + 20,
            0.45,
        )
    for number, region in enumerate(regions, 1):
        first, last = (
            round(left + column * column_px) for column in (region.columns[0], region.columns[1] + 1)
        )
        low, high = (round(top + height - row * row_px) for row in (region.slices[0], region.slices[1] + 1))
        cv2.rectangle(canvas, (first - 2, high - 2), (last + 1, low + 1), INK, 1)
        _write(canvas, str(number), last + 5, high + 14)
        if region.slices[0] <= index <= region.slices[1]:
            x, y = np.add(region.point, 0.5) * zoom + SLICE_BOX[:2]
            radius = (result.regions[number - 1].length_mm / 2 + 4) * zoom / float(evidence.mm_per_px)
            cv2.circle(canvas, (round(x), round(y)), round(radius), REGION, 2, cv2.LINE_AA)
            _write(canvas, str(number), x + radius * 0.8, y - radius * 0.8, colour=REGION)
            cv2.rectangle(canvas, (first, ARCH_BOX[1] + 8), (last, ARCH_BOX[1] + ARCH_BOX[3] - 8), REGION, 1)
    _draw_key(canvas, left, 474, float(evidence.threshold))
    notes = [
        f"{number}. {r.type.capitalize()}, {r.side} {r.place} area, {r.length_mm:.0f} x {r.height_mm:.0f} mm"
        for number, r in enumerate(result.regions[:4], 1)
    ]
    if len(result.regions) > len(notes):
        notes[-1] = f"And {len(result.regions) - len(notes) + 1} more, numbered on the map."
    for row, note in enumerate(notes or ["No region to review in the part examined."]):
        _write(canvas, note, left, 522 + 24 * row)
    _write(canvas, result.notice, SLICE_BOX[0], SIZE_PX[0] - 20, 0.45)
    return cv2.imencode(".png", canvas)[1].tobytes()


def _draw_key(canvas: Array, left: int, top: int, threshold: float) -> None:
    ramp = cv2.applyColorMap(np.linspace(0, 255, KEY_PX).astype(np.uint8)[None], cv2.COLORMAP_VIRIDIS)
    start = left + 62
    canvas[top : top + 14, start : start + KEY_PX] = ramp
    limit = start + round(threshold * KEY_PX)
    cv2.line(canvas, (limit, top - 3), (limit, top + 16), INK, 2)
    canvas[top : top + 14, left + 410 : left + 424] = NOT_EXAMINED
    for words, x in (
        ("0 usual", left),
        (f"1 suspect (limit {threshold:.2f})", start + KEY_PX + 8),
        ("not examined", left + 430),
        ("arrow: the slice shown", left + 555),
    ):
        _write(canvas, words, x, top + 12, 0.45)


def _score_map(evidence: Evidence) -> Array:
    colours = cv2.applyColorMap((np.nan_to_num(evidence.scores) * 255).astype(np.uint8), cv2.COLORMAP_VIRIDIS)
    colours[np.isnan(evidence.scores)] = NOT_EXAMINED
    return colours[::-1]  # type: ignore[no-any-return]


def _panel(
    canvas: Array, box: tuple[int, int, int, int], picture: Array, title: str, how: int = cv2.INTER_CUBIC
) -> None:
    left, top, width, height = box
    canvas[top : top + height, left : left + width] = np.atleast_3d(
        cv2.resize(picture, (width, height), interpolation=how)
    )
    _write(canvas, title, left, top - 14)
    _write(canvas, "R", left + 6, top + 20)
    _write(canvas, "L", left + width - 18, top + 20)


def _write(
    canvas: Array, text: str, x: float, y: float, size: float = 0.6, colour: tuple[int, int, int] = INK
) -> None:
    cv2.putText(canvas, text, (round(x), round(y)), cv2.FONT_HERSHEY_SIMPLEX, size, colour, 1, cv2.LINE_AA)
