// Lets the dentist move the measuring sites, by dragging or with the arrow keys.

import { button } from "../controls.js";
import { fill, h, svg } from "../dom.js";
import { capital } from "../format.js";
import { ARROWS, clamp, pinned } from "../stage.js";

// Where a side that was not measured starts: about under the mental foramen, as shares of the picture.
const USUAL_PLACE = { right: [0.36, 0.85], left: [0.64, 0.85] };

/** A marker that is dragged, or moved with the arrow keys. */
export function handle(name, start, size, pointAt, onMove) {
  const label = `${name}. Drag it, or move it with the arrow keys.`;
  const mark = pinned(
    start,
    svg("circle", { r: 20 }),
    svg("path", { d: "M-11 0h7M4 0h7M0-11v7M0 4v7" }),
    svg("text", { y: -28 }, name.split(" ")[0]),
  );
  let point = start;
  function moveTo(target) {
    point = target.map((value, axis) => clamp(value, 0, size[axis] - 1));
    mark.setAttribute("transform", `translate(${point})`);
    onMove(point);
  }
  const element = svg("g.handle", { tabindex: 0, role: "button", "aria-label": label }, mark);
  element.onpointerdown = (event) => {
    event.stopPropagation();
    element.setPointerCapture(event.pointerId);
  };
  element.onpointermove = (event) => element.hasPointerCapture(event.pointerId) && moveTo(pointAt(event));
  element.addEventListener("keydown", (event) => {
    if (!ARROWS[event.key]) return;
    event.preventDefault();
    event.stopPropagation();
    const stride = size[0] / (event.shiftKey ? 60 : 300);
    moveTo(point.map((value, axis) => value + ARROWS[event.key][axis] * stride));
  });
  return element;
}

/** Returns the button that starts the editing, the layer for its handles, and the bar that ends it. */
export function siteEditor(sides, size, pointAt, reanalyse, mirrored) {
  const [layer, bar] = [svg("g"), h("div.prompt")];

  const anyMeasured = sides.right || sides.left;

  function stop() {
    fill(layer);
    fill(bar);
  }

  function cancel() {
    stop();
    start.focus();
  }

  function edit() {
    const moved = {};
    const measure = button("Measure here", () => reanalyse(moved), { look: "primary" });
    measure.disabled = true;
    const handles = Object.entries(USUAL_PLACE).map(([name, shares]) => {
      const site = sides[name]?.site ?? shares.map((share, axis) => (mirrored && !axis ? 1 - share : share) * size[axis]);
      function onMove(point) {
        moved[`site_${name}`] = point.map(Math.round).join(",");
        measure.disabled = false;
      }
      if (!anyMeasured) onMove(site);
      return handle(`${capital(name)} site`, site, size, pointAt, onMove);
    });
    fill(layer, handles);
    const advice = h("p", "Drag a marker to the lower border of the jaw, under the mental foramen.");
    fill(bar, advice, button("Cancel", cancel, { look: "tool" }), measure);
    handles[0].focus();
  }

  const start = button(anyMeasured ? "Move site" : "Place the sites", edit, { icon: "target", look: "tool" });
  return { start, layer, bar, stop };
}
