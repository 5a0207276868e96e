// One side's card: a close-up of its cortex, and the histogram of its widths.

import { card } from "../controls.js";
import { h, svg } from "../dom.js";
import { mm } from "../format.js";
import { icon } from "../icons.js";
import { picture } from "../stage.js";
import { histogram } from "./histogram.js";
import { margins } from "./margins.js";

const ASPECT = 2;

function frame(side) {
  const points = [...side.lower_margin, ...side.upper_margin];
  const [[left, right], [top, bottom]] = [0, 1].map((axis) => {
    const along = points.map((point) => point[axis]);
    return [Math.min(...along), Math.max(...along)];
  });
  const width = 1.3 * Math.max(right - left, (bottom - top) * ASPECT);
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
  const eroded = side.eroded && h("span.badge.unsure", icon("alert"), "Eroded margin");
  return card(
    title,
    h("div.row", eroded, h("strong.figure", mm(side.mcw_mm))),
    closeUp,
    histogram(side, range),
  );
}
