// The scores along the arch (across) and through the slices (up), with the regions outlined.

import { h } from "../dom.js";
import { clamp } from "../stage.js";

// Lightness rises with the score, so the map reads the same without colour.
const RAMP = [
  [24, 44, 66],
  [23, 112, 134],
  [240, 166, 60],
  [255, 244, 200],
];

function colour(score) {
  const position = score * (RAMP.length - 1);
  const at = Math.min(Math.floor(position), RAMP.length - 2);
  return `rgb(${RAMP[at].map((channel, index) => channel + (RAMP[at + 1][index] - channel) * (position - at))})`;
}

const cssShare = (share) => `${share * 100}%`;

export function scoreKey(threshold) {
  const style = { background: `linear-gradient(to right, ${RAMP.map((stop) => `rgb(${stop})`)})` };
  const limit = h("b", { style: { left: cssShare(threshold) } });
  return h(
    "span.legend.score-key",
    { title: "A score says how unlike healthy bone a place is. It is not a probability of disease." },
    h("span", "0 usual", h("i.ramp", { style }, limit), "1 suspect"),
    h("span", h("i.limit"), `Limit ${threshold.toFixed(2)}`),
    h("span", h("i.region"), "Region"),
    h("span", h("i.hatched"), "Not examined"),
  );
}

export function scoreMap({ slices, regions }, { onPlace, onRegion }) {
  const [rows, columns] = [slices.length, slices[0].scores.length];
  const canvas = h("canvas", {
    width: columns,
    height: rows,
    role: "img",
    "aria-label": "Score map. The list of regions gives the same in words.",
  });
  const context = canvas.getContext("2d");
  slices.forEach(({ scores }, slice) =>
    scores.forEach((score, column) => {
      if (score === null) return;
      context.fillStyle = colour(score);
      context.fillRect(column, rows - 1 - slice, 1, 1);
    }),
  );
  canvas.onclick = ({ offsetX, offsetY }) => {
    const cell = (share, cells) => clamp(Math.floor(share * cells), 0, cells - 1);
    onPlace({
      slice: rows - 1 - cell(offsetY / canvas.clientHeight, rows),
      column: cell(offsetX / canvas.clientWidth, columns),
    });
  };
  const outlines = regions.map(({ columns: [first, last], slices: [lowest, highest] }, at) => {
    const style = {
      left: cssShare(first / columns),
      width: cssShare((last + 1 - first) / columns),
      bottom: cssShare(lowest / rows),
      height: cssShare((highest + 1 - lowest) / rows),
    };
    return h(
      "button.outline",
      { type: "button", style, "aria-label": `Go to region ${at + 1}`, onclick: () => onRegion(at) },
      h("span", `${at + 1}`),
    );
  });
  const [level, plumb] = [h("div.level"), h("div.plumb")];
  return {
    element: h("div.strip.scores", canvas, level, plumb, outlines),
    show({ slice, column }) {
      level.style.setProperty("bottom", cssShare((slice + 0.5) / rows));
      plumb.style.setProperty("left", cssShare((column + 0.5) / columns));
    },
  };
}
