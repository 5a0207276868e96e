// One side's cortex, enlarged.

import { svg } from "../dom.js";
import { picture } from "../stage.js";
import { automaticMargins, margins } from "./margins.js";

const ASPECT = 2;
const LEAST_MM = 24; // across: a caliper's two points alone would show no bone round them

/** The box round `points`, as x, y, width and height. */
export function frame(points, mm_per_px) {
  const [[left, right], [top, bottom]] = [0, 1].map((axis) => {
    const along = points.map((point) => point[axis]);
    return [Math.min(...along), Math.max(...along)];
  });
  const width = Math.max(1.15 * Math.max(right - left, (bottom - top) * ASPECT), LEAST_MM / mm_per_px);
  return [(left + right - width) / 2, (top + bottom - width / ASPECT) / 2, width, width / ASPECT];
}

export const frameOf = (side, { mm_per_px }) =>
  frame([...side.lower_margin, ...side.upper_margin, ...side.graded_outline], mm_per_px);

/** The layers for a `.close-up`. `automatic` is the software's own side, if a reviewer has changed it. */
export function closeUp(side, url, { size_px, scale }, automatic) {
  const viewBox = frameOf(side, scale).join(" ");
  return [
    svg("svg.pixels", { viewBox }, picture(url, size_px)),
    svg("svg.marks", { viewBox }, automatic && automaticMargins(automatic), margins(side, { widths: true })),
  ];
}
