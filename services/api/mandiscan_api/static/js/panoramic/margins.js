// The traced cortex of one side, as marks over the radiograph.

import { svg } from "../dom.js";
import { mm } from "../format.js";
import { pinned } from "../stage.js";

export const line = (points) => `M${points.join("L")}`;
const bothMargins = (side) => line(side.lower_margin) + line(side.upper_margin);

/**
 * Both margins, and the stretch that was graded for erosion.
 * With `widths`, also a sample of the measured normals: solid if HAC kept them, else dotted.
 */
export function margins(side, { widths = false } = {}) {
  const every = Math.ceil(side.kept.length / 36);
  const byCaliper = side.lower_margin.length === 1;
  const traced = byCaliper ? line([...side.lower_margin, ...side.upper_margin]) : bothMargins(side);
  const normals = (kept) =>
    side.kept
      .map((state, at) =>
        state === kept && at % every === 0 ? line([side.lower_margin[at], side.upper_margin[at]]) : "",
      )
      .join("");
  return svg(
    "g.margins",
    side.graded_outline.length > 0 && svg("path.graded", { d: `${line(side.graded_outline)}Z` }),
    widths && [svg("path.kept", { d: normals(true) }), svg("path.dropped", { d: normals(false) })],
    ["halo", "margin"].map((look) => svg(`path.${look}`, { d: traced })),
    byCaliper &&
      [...side.lower_margin, ...side.upper_margin].map(([x, y]) => svg("path.jaw", { d: `M${x} ${y}h0` })),
  );
}

/** Where the software had the margins that a reviewer has changed. */
export const automaticMargins = (side) => svg("g.margins", svg("path.automatic", { d: bothMargins(side) }));

/** The side's width, written above its cortex: below it there is often no picture left. */
export function widthLabel({ upper_margin, mcw_mm }) {
  const plate = svg("rect", { x: -37, y: -48, width: 74, height: 24, rx: 6 });
  const marks = [svg("path", { d: "M0 0V-24" }), plate, svg("text", { y: -31.5 }, mm(mcw_mm))];
  return svg("g.margins.label", pinned(upper_margin[upper_margin.length >> 1], marks));
}
