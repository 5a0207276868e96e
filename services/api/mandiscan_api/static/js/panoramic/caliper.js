// Lets a reviewer measure the cortex between two points, as on a film.

import { h } from "../dom.js";
import { mm } from "../format.js";
import { frame } from "./close-up.js";
import { siteOf } from "./sites.js";

const USUAL_WIDTH_MM = 3.5;
const USUAL_PICTURE_MM = 250; // across; only places the markers where no scale is known

function startingEnds(analysis, name, size) {
  const side = analysis.result?.sides[name];
  if (side) return [side.upper_margin, side.lower_margin].map((margin) => margin[margin.length >> 1]);
  const [x, y] = siteOf(analysis, name, size);
  return [
    [x, y - (USUAL_WIDTH_MM * size[0]) / USUAL_PICTURE_MM],
    [x, y],
  ];
}

export function useCaliper({ analysis, edit }, editor, name) {
  const ends = startingEnds(analysis, name, editor.size);
  const [reading, scale] = [h("output"), analysis.result?.scale.mm_per_px];
  const isTraced = Boolean(analysis.result?.sides[name]);
  let use;
  function onMove() {
    if (scale)
      reading.value = `About ${mm(Math.hypot(ends[0][0] - ends[1][0], ends[0][1] - ends[1][1]) * scale, 1)}`;
    if (use) use.disabled = false;
  }
  use = editor.begin({
    marks: editor.ruler(["Inner margin", "Lower border"], ends, onMove),
    advice: `Under the patient's ${name} mental foramen, put one marker on each edge of the cortex, square to the border.`,
    controls: reading,
    action: "Use this width",
    apply: () => edit({ [`caliper_${name}`]: ends.toReversed() }),
  });
  // Untraced, the markers start on a guess, which must not become a width.
  use.disabled = !isTraced;
  if (isTraced) editor.view().frame(frame(ends, scale));
  else editor.view().show(ends[1], 3);
}
