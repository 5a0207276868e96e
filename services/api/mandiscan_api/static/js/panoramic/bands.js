// The width and its interval, drawn on the published 3 and 4 mm limits.

import { svg } from "../dom.js";
import { interval, mm } from "../format.js";

export const [REFER_BELOW_MM, NORMAL_ABOVE_MM] = [3, 4];
const WIDTH = 340;

export function bands({ mm: width, interval_mm: [from, to] }) {
  const [low, high] = [Math.min(1.5, from - 0.2), Math.max(5.5, to + 0.2)];
  const x = (value) => ((value - low) / (high - low)) * WIDTH;
  const band = (tone, start, end, name) => [
    svg(`rect.${tone}`, { x: x(start) + 1, y: 26, width: x(end) - x(start) - 2, height: 24, rx: 4 }),
    svg(`text.name.${tone}`, { x: x((start + end) / 2), y: 42 }, name),
  ];
  const limit = (value) => [
    svg("path.limit", { d: `M${x(value)} 26V55` }),
    svg("text", { x: x(value), y: 68 }, `${value} mm`),
  ];
  const label = `${mm(width)}, 95% interval ${interval([from, to])}. Thin is below 3 mm, and normal above 4 mm.`;
  return svg(
    "svg.bands",
    { viewBox: `0 0 ${WIDTH} 72`, role: "img", "aria-label": label },
    band("refer", low, REFER_BELOW_MM, "Thin"),
    band("middle", REFER_BELOW_MM, NORMAL_ABOVE_MM, "Between"),
    band("clear", NORMAL_ABOVE_MM, high, "Not thin"),
    limit(REFER_BELOW_MM),
    limit(NORMAL_ABOVE_MM),
    svg("path.interval", { d: `M${x(from)} 6v12m0-6H${x(to)}m0-6v12M${x(width)} 12V26` }),
    svg("circle", { cx: x(width), cy: 12, r: 5 }),
  );
}
