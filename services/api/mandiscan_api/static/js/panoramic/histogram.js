// The histogram of one side's widths, showing which of them HAC kept.

import { h, svg } from "../dom.js";
import { mm } from "../format.js";

const [WIDTH, BASE, TOP, MARGIN] = [400, 78, 8, 16];
const BINS = 40;

/** The widths at each end of the stretch are never clustered, so they are neither kept nor dropped. */
function clustered({ widths_mm, kept, hac }) {
  const ends = (kept.length - hac.total) >> 1;
  return widths_mm.map((width, at) => [width, kept[at]]).slice(ends, ends + hac.total);
}

/** One axis for both sides, in whole half millimetres, so that they can be compared at a glance. */
export function sharedRange(sides) {
  const widths = sides.flatMap(clustered).map(([width]) => width);
  return [Math.floor(Math.min(...widths) * 2 - 0.1) / 2, Math.ceil(Math.max(...widths) * 2 + 0.1) / 2];
}

export function histogram(side, [low, high]) {
  const x = (width) => MARGIN + ((width - low) / (high - low)) * (WIDTH - 2 * MARGIN);
  const bins = Array.from({ length: BINS }, () => ({ kept: 0, all: 0 }));
  clustered(side).forEach(([width, kept]) => {
    const bin = bins[Math.floor(((width - low) / (high - low)) * BINS)];
    bin.all += 1;
    bin.kept += kept;
  });
  const rise = (BASE - TOP) / Math.max(...bins.map((bin) => bin.all));
  const pitch = (WIDTH - 2 * MARGIN) / BINS;
  const bar = (look, at, count) =>
    count &&
    svg(`rect.${look}`, {
      x: MARGIN + at * pitch + 1,
      y: BASE - count * rise,
      width: pitch - 2,
      height: count * rise,
    });

  const tickStep = high - low > 4 ? 1 : 0.5;
  const ticks = Array.from(
    { length: Math.floor((high - low) / tickStep) + 1 },
    (_, at) => low + at * tickStep,
  );
  const { k, kept, total } = side.hac;
  const label = `Histogram of widths. ${kept} of ${total} were kept, whose mean is ${mm(side.mcw_mm)}.`;
  return h(
    "figure.histogram",
    svg(
      "svg",
      { viewBox: `0 0 ${WIDTH} 98`, role: "img", "aria-label": label },
      bins.map((bin, at) => [bar("dropped", at, bin.all), bar("kept", at, bin.kept)]),
      svg("path.axis", { d: `M0 ${BASE}H${WIDTH}${ticks.map((tick) => `M${x(tick)} ${BASE}v4`).join("")}` }),
      svg("path.mean", { d: `M${x(side.mcw_mm)} 0V${BASE}` }),
      ticks.map((tick) => svg("text", { x: x(tick), y: BASE + 17 }, tick.toFixed(1))),
    ),
    h(
      "figcaption.legend",
      h("span", h("i.kept"), `Kept ${kept}`),
      h("span", h("i.dropped"), `Dropped ${total - kept}`),
      h("span.end", { title: `Histogram-based automatic clustering (HAC), k = ${k}` }, "Widths in mm"),
    ),
  );
}
