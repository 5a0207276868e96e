// Lets the dentist move the measuring sites, and set them back.

import { button } from "../controls.js";
import { capital } from "../format.js";

// Where a side that was not measured starts: about under the mental foramen, as shares of the picture.
const USUAL_PLACE = { right: [0.36, 0.85], left: [0.64, 0.85] };

export function siteOf({ result, automatic }, name, [width, height]) {
  const [across, down] = USUAL_PLACE[name];
  const side = result?.sides[name] ?? automatic?.sides[name];
  return side?.site ?? [(result?.mirrored ? 1 - across : across) * width, down * height];
}

export function siteTool({ analysis, reanalyse }, editor) {
  function begin() {
    const moved = {};
    const markers = Object.keys(USUAL_PLACE).map((name) => {
      const site = siteOf(analysis, name, editor.size);
      const note = (point) => (moved[`site_${name}`] = point.map(Math.round).join(","));
      if (!analysis.result) note(site);
      return editor.marker(`${capital(name)} site`, site, (point) => {
        note(point);
        measure.disabled = false;
      });
    });
    const measure = editor.begin({
      marks: markers,
      advice: "Drag a marker to the lower border of the jaw, under the mental foramen.",
      action: "Measure here",
      apply: () => reanalyse(moved),
    });
    measure.disabled = Boolean(analysis.result);
  }
  return button(analysis.result ? "Move site" : "Place the sites", begin, { icon: "target", look: "tool" });
}
