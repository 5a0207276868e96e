// Lets a reviewer mend one side's margins. They move only across the cortex, and never through each other.

import { h, svg } from "../dom.js";
import { mm } from "../format.js";
import { clamp, pinned } from "../stage.js";
import { frame } from "./close-up.js";
import { automaticMargins, line } from "./margins.js";

const KNOTS = 5; // on each margin; as many as a finger can tell apart on a phone
const LEAST_PX = 1; // between the margins
const NAMES = { upper: "Inner margin", lower: "Lower border" };

export function mendMargins({ analysis, edit }, editor, name) {
  const { sides, scale } = analysis.result;
  const side = sides[name];
  const last = side.lower_margin.length - 1;
  const normals = side.lower_margin.map(([x, y], at) => {
    const [dx, dy] = [side.upper_margin[at][0] - x, side.upper_margin[at][1] - y];
    const length = Math.hypot(dx, dy) || LEAST_PX;
    return { x, y, dx: dx / length, dy: dy / length, length, mm_per_px: side.widths_mm[at] / length };
  });
  const shifts = { upper: Array(KNOTS).fill(0), lower: Array(KNOTS).fill(0) };
  const indexOf = (knot) => Math.round((knot * last) / (KNOTS - 1));
  const isMoved = (margin) => shifts[margin].some(Boolean);

  /** A margin's shift at one normal: a smooth step from knot to knot. */
  function shift(margin, at) {
    const place = (at / last) * (KNOTS - 1);
    const knot = Math.min(Math.floor(place), KNOTS - 2);
    const share = (1 - Math.cos(Math.PI * (place - knot))) / 2;
    return shifts[margin][knot] * (1 - share) + shifts[margin][knot + 1] * share;
  }
  const width = (at) => normals[at].length + shift("upper", at) - shift("lower", at);
  function pointOf(margin, at) {
    const { x, y, dx, dy, length } = normals[at];
    const along = shift(margin, at) + (margin === "upper" ? length : 0);
    return [x + dx * along, y + dy * along].map((value, axis) => clamp(value, 0, editor.size[axis] - 1));
  }
  const pointsOf = (margin) => normals.map((_, at) => pointOf(margin, at));

  const [reading, redraws] = [h("output"), []];
  function draw() {
    for (const redraw of redraws) redraw();
    const mean = normals.reduce((sum, { mm_per_px }, at) => sum + width(at) * mm_per_px, 0) / normals.length;
    reading.value = `About ${mm(mean, 1)}`;
  }
  function move(margin, knots, [x, y]) {
    const before = [...shifts[margin]];
    const { dx, dy } = normals[indexOf(knots[knots.length >> 1])];
    for (const knot of knots) shifts[margin][knot] += x * dx + y * dy;
    if (normals.some(({ length }, at) => width(at) < Math.min(LEAST_PX, length))) shifts[margin] = before;
    use.disabled = !Object.keys(NAMES).some(isMoved);
    draw();
  }

  function marks([margin, label]) {
    const knots = [...shifts[margin].keys()];
    const paths = ["grip", "halo", "mended"].map((look) => svg(`path.${look}`));
    redraws.push(() => paths.forEach((path) => path.setAttribute("d", line(pointsOf(margin)))));
    function knotMark(knot) {
      const place = () => pointOf(margin, indexOf(knot));
      const mark = pinned(place(), svg("circle.grip", { r: 16 }), svg("circle", { r: 5 }));
      redraws.push(() => mark.setAttribute("transform", `translate(${place()})`));
      const onMove = (step) => move(margin, [knot], step);
      return editor.draggable(
        svg("g.handle.knot", mark),
        `${label}, point ${knot + 1} of ${KNOTS}`,
        onMove,
        place,
      );
    }
    const whole = (step) => move(margin, knots, step);
    return [
      editor.draggable(svg("g.handle.whole", paths), `${label}, all of it`, whole, () =>
        pointOf(margin, last >> 1),
      ),
      knots.map(knotMark),
    ];
  }

  function apply() {
    const rounded = (margin) =>
      pointsOf(margin).map((point) => point.map((value) => Number(value.toFixed(1))));
    const moved = Object.keys(NAMES).filter(isMoved);
    return edit({
      [`margins_${name}`]: Object.fromEntries(moved.map((margin) => [margin, rounded(margin)])),
    });
  }
  const use = editor.begin({
    marks: [automaticMargins(analysis.automatic?.sides[name] ?? side), Object.entries(NAMES).map(marks)],
    advice: "Drag a line to move the whole margin, or a point to bend it.",
    controls: reading,
    action: "Use these margins",
    apply,
  });
  use.disabled = true;
  draw();
  editor.view().frame(frame([...side.lower_margin, ...side.upper_margin], scale.mm_per_px));
}
