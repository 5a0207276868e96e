// A picture with marks on it, which the user can zoom and pan by mouse, touch or keyboard.
// Picture and marks are separate drawings, so that contrast changes the picture alone.

import { button } from "./controls.js";
import { h, svg } from "./dom.js";
import { icon } from "./icons.js";

const ZOOM_STEP = 1.5;
const MAX_ZOOM = 24;
export const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** A picture placed so that whole coordinates are the centres of its pixels, as in a result. */
export const picture = (href, [width, height]) => svg("image", { href, x: -0.5, y: -0.5, width, height });

/** Marks at a point of the picture that keep their size on the screen. */
export const pinned = ([x, y], ...marks) =>
  svg("g", { transform: `translate(${x} ${y})` }, svg("g.pinned", marks));

export const tool = (label, action, glyph) =>
  button(label, action, { icon: glyph, look: "tool", iconOnly: true });

const sideLetters = () => [h("span.letter.right", "R"), h("span.letter.left", "L")];

export function stage(label, [width, height], image, marks) {
  const layers = [svg("svg.pixels", { "aria-hidden": "true" }, image), svg("svg.marks", marks)];
  const hint = `${label}. Plus and minus zoom, the arrow keys pan, 0 shows the whole picture.`;
  const element = h("div.stage", { tabindex: 0, role: "group", "aria-label": hint }, layers, sideLetters());
  let centre = [width / 2, height / 2];
  let zoom = 1;

  // Pixels of the picture for each pixel of the screen.
  const step = () => Math.max(width / element.clientWidth, height / element.clientHeight) / zoom;

  function show(newCentre = centre, newZoom = zoom) {
    if (!element.clientWidth) return;
    zoom = clamp(newZoom, 1, MAX_ZOOM);
    const span = [element.clientWidth * step(), element.clientHeight * step()];
    centre = [width, height].map((size, axis) => {
      const half = Math.min(span[axis], size) / 2;
      return clamp(newCentre[axis], half, size - half);
    });
    const box = [centre[0] - span[0] / 2, centre[1] - span[1] / 2, ...span];
    for (const layer of layers) layer.setAttribute("viewBox", box.join(" "));
    element.style.setProperty("--step", step());
  }

  function pointAt({ clientX, clientY }) {
    const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(layers[1].getScreenCTM().inverse());
    return [x, y];
  }

  function zoomBy(factor, fixed = centre) {
    const applied = clamp(zoom * factor, 1, MAX_ZOOM) / zoom;
    show(
      fixed.map((value, axis) => value + (centre[axis] - value) / applied),
      zoom * applied,
    );
  }

  const panBy = (x, y) => show([centre[0] + x * step(), centre[1] + y * step()]);
  const fit = () => show(centre, 1);

  /** Pan as little as brings a point onto the screen, with room round it. */
  function reveal(point) {
    const reach = [element.clientWidth, element.clientHeight].map((length) => (length / 2 - 40) * step());
    show(centre.map((value, axis) => clamp(value, point[axis] - reach[axis], point[axis] + reach[axis])));
  }

  /** Fill the stage with a box of the picture. */
  function frame([x, y, across, down]) {
    const wanted = Math.max(across / element.clientWidth, down / element.clientHeight);
    show([x + across / 2, y + down / 2], (zoom * step()) / wanted);
  }

  const pointers = new Map();
  const apart = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);
  element.onpointerdown = (event) => {
    if (event.button !== 0) return;
    pointers.set(event.pointerId, event);
    element.setPointerCapture(event.pointerId);
  };
  element.onpointerup = element.onpointercancel = (event) => pointers.delete(event.pointerId);
  element.onpointermove = (event) => {
    const before = pointers.get(event.pointerId);
    if (!before) return;
    const other = [...pointers.values()].find((pointer) => pointer !== before);
    if (other) zoomBy(apart(event, other) / apart(before, other), pointAt(other));
    else panBy(before.clientX - event.clientX, before.clientY - event.clientY);
    pointers.set(event.pointerId, event);
  };
  element.ondblclick = (event) => zoomBy(ZOOM_STEP ** 2, pointAt(event));
  element.onwheel = (event) => {
    if (zoom === 1 && event.deltaY > 0) return; // nothing left to zoom out of: let the page scroll
    event.preventDefault();
    zoomBy(Math.exp(-event.deltaY / 400), pointAt(event));
  };
  element.onkeydown = (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (ARROWS[event.key]) panBy(...ARROWS[event.key].map((sign) => sign * 60));
    else if (event.key === "+" || event.key === "=") zoomBy(ZOOM_STEP);
    else if (event.key === "-") zoomBy(1 / ZOOM_STEP);
    else if (event.key === "0") fit();
    else return;
    event.preventDefault();
  };
  new ResizeObserver(() => show()).observe(element);

  const zoomTools = h(
    "div.tools",
    tool("Zoom out", () => zoomBy(1 / ZOOM_STEP), "minus"),
    tool("Zoom in", () => zoomBy(ZOOM_STEP), "plus"),
    tool("Whole picture", fit, "fit"),
  );
  return { element, zoomTools, show, frame, reveal, step, pointAt };
}

/** Sliders for the brightness and contrast of every picture inside `scope`. */
export function windowTools(scope) {
  function slider(label, glyph, property) {
    const oninput = ({ target }) => scope.style.setProperty(property, 2 ** target.value);
    const range = h("input", {
      type: "range",
      min: -1.5,
      max: 1.5,
      step: 0.05,
      value: 0,
      "aria-label": label,
      oninput,
    });
    return h("label.slider", { title: label }, icon(glyph), range);
  }
  function reset() {
    form.reset();
    for (const property of ["--brightness", "--contrast"]) scope.style.removeProperty(property);
  }
  const form = h(
    "form.tools",
    slider("Brightness", "sun", "--brightness"),
    slider("Contrast", "contrast", "--contrast"),
    tool("Reset brightness and contrast", reset, "reset"),
  );
  return form;
}
