"""A scan's overlay: an axial slice with its centreline, the flattened arch, and the map of scores."""

import cv2
import numpy as np

from mandiscan.cbct.block import Array
from mandiscan.cbct.evidence import Evidence
from mandiscan.reports.cbct_viewer import flattened_arch, place_region
from mandiscan.schemas.results.cbct import CbctResult

SIZE_PX = (640, 1440)
SLICE_BOX = (24, 56, 620, 520)  # left, top, width, height
ARCH_BOX = (690, 56, 725, 120)
MAP_BOX = (690, 236, 725, 200)
# Blue, green, red. The two marks differ in lightness too, for readers who do not see the hues.
PAPER, INK, CENTRELINE, REGION = (24, 20, 18), (235, 235, 235), (230, 170, 40), (60, 220, 255)
UNJUDGED = (52, 48, 46)


def draw_overlay(evidence: bytes, result: CbctResult) -> bytes:
    """A PNG of the slice through the most suspect region or, with none, the middle one."""
    seen = Evidence.from_bytes(evidence)
    regions = [place_region(seen, number + 1) for number in range(len(result.regions))]
    index = regions[0].slice if regions else len(seen.z_mm) // 2
    frame = seen.frames()[index]
    canvas = np.full((*SIZE_PX, 3), PAPER, np.uint8)

    left, top, width, height = SLICE_BOX
    zoom = min(width / frame.shape[1], height / frame.shape[0])
    box = (left, top, round(frame.shape[1] * zoom), round(frame.shape[0] * zoom))
    _panel(canvas, box, frame, f"Axial slice at z = {seen.z_mm[index]:.1f} mm, with its centreline")
    points = (seen.centrelines_px[index] + 0.5) * zoom + (left, top)
    cv2.polylines(
        canvas,
        [np.rint(points[seen.traced[index]] * 8).astype(np.int32)],
        False,
        CENTRELINE,
        1,
        cv2.LINE_AA,
        3,
    )
    _panel(canvas, ARCH_BOX, flattened_arch(seen, frame, index), "The same slice, flattened along the arch")
    _panel(
        canvas, MAP_BOX, _score_map(seen), "Scores along the arch and through the slices", cv2.INTER_NEAREST
    )

    left, top, width, height = MAP_BOX
    column_px, row_px = width / len(seen.arch_mm), height / len(seen.z_mm)
    level = round(top + height - (index + 0.5) * row_px)
    cv2.arrowedLine(canvas, (left - 22, level), (left - 3, level), CENTRELINE, 2, cv2.LINE_AA, tipLength=0.4)
    for place in np.nonzero(seen.arch_mm % 20 == 0)[0]:
        _write(
            canvas,
            f"{abs(seen.arch_mm[place]):.0f} mm",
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
        if (here := seen.regions[index] == number).any():
            (x, y), radius = cv2.minEnclosingCircle(points[here].astype(np.float32))
            radius += 4 * zoom / float(seen.mm_per_px)
            cv2.circle(canvas, (round(x), round(y)), round(radius), REGION, 2, cv2.LINE_AA)
            _write(canvas, str(number), x + radius * 0.8, y - radius * 0.8, colour=REGION)
            cv2.rectangle(canvas, (first, ARCH_BOX[1] + 8), (last, ARCH_BOX[1] + ARCH_BOX[3] - 8), REGION, 1)
    _write(
        canvas,
        "Brighter is more suspect; grey was not examined. The arrow marks the slice shown.",
        left,
        486,
        0.45,
    )
    notes = [
        f"{number}. {r.type.capitalize()}, {r.side} {r.place} area, {r.length_mm:.0f} x {r.height_mm:.0f} mm"
        for number, r in enumerate(result.regions[:4], 1)
    ]
    for row, note in enumerate(notes or ["No region to review in the part examined."]):
        _write(canvas, note, left, 522 + 24 * row)
    _write(canvas, result.notice, SLICE_BOX[0], SIZE_PX[0] - 20, 0.45)
    return cv2.imencode(".png", canvas)[1].tobytes()


def _score_map(seen: Evidence) -> Array:
    colours = cv2.applyColorMap((np.nan_to_num(seen.scores) * 255).astype(np.uint8), cv2.COLORMAP_VIRIDIS)
    colours[np.isnan(seen.scores)] = UNJUDGED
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
