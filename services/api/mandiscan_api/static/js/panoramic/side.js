// One side's card: a close-up of its cortex, and the histogram of its widths.

import { card } from "../controls.js";
import { h, svg } from "../dom.js";
import { mm } from "../format.js";
import { icon } from "../icons.js";
import { picture } from "../stage.js";
import { histogram } from "./histogram.js";
import { margins } from "./margins.js";

const ASPECT = 2;
const GRADES = {
  C1: ["clear", "C1: even margin"],
  C2: ["middle", "C2: some erosion"],
  C3: ["refer", "C3: severe erosion"],
};

function erosion({ mci, eroded }) {
  if (!mci) return h("span.badge.quiet", eroded ? "Eroded margin" : "Erosion not graded");
  const [tone, words] = GRADES[mci.grade];
  return h(`span.badge.${tone}`, { title: "Klemetti index of the cortex inside the dashed outline" }, words);
}

function frame(side) {
  const points = [...side.lower_margin, ...side.upper_margin, ...side.graded_outline];
  const [[left, right], [top, bottom]] = [0, 1].map((axis) => {
    const along = points.map((point) => point[axis]);
    return [Math.min(...along), Math.max(...along)];
  });
  const width = 1.15 * Math.max(right - left, (bottom - top) * ASPECT);
  return [(left + right - width) / 2, (top + bottom - width / ASPECT) / 2, width, width / ASPECT];
}

export function sideCard(name, side, { url, size, range, warnings, onOpen }) {
  const title = `Patient's ${name}`;
  if (!side) {
    const why = warnings.find(({ code }) => code === "one_side_only")?.detail;
    return card(title, null, h("div.empty", icon("cross"), h("strong", "Not measured"), h("p", why)));
  }
  const viewBox = frame(side).join(" ");
  const closeUp = h(
    "button.close-up",
    {
      type: "button",
      "aria-label": `Close-up of the ${name} side. Show it in the radiograph.`,
      onclick: onOpen,
    },
    svg("svg.pixels", { viewBox }, picture(url, size)),
    svg("svg.marks", { viewBox }, margins(side, { widths: true })),
  );
  return card(
    title,
    h("div.row", erosion(side), h("strong.figure", mm(side.mcw_mm))),
    closeUp,
    histogram(side, range),
  );
}
