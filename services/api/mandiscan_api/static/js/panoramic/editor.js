// What every tool on the radiograph shares: marks to drag, and the bar that ends the work. One is open at a time.

import { button, problem } from "../controls.js";
import { fill, h, svg } from "../dom.js";
import { ARROWS, clamp, pinned } from "../stage.js";

/** `view` is a function, since the stage is made with this editor's layer in it. */
export function editor(size, view) {
  const [layer, bar] = [svg("g.edits"), h("form.prompt", { autocomplete: "off" })];
  let opener;

  function stop() {
    fill(layer);
    fill(bar);
    opener.focus();
  }
  for (const part of [layer, bar]) part.addEventListener("keydown", ({ key }) => key === "Escape" && stop());
  layer.addEventListener("keydown", ({ key }) => key === "Enter" && bar.requestSubmit());

  /** Returns the button that applies the work. If `apply` fails, the work stays open and the bar says why. */
  function begin({ marks, advice, controls, action, apply }) {
    if (!bar.firstChild) opener = document.activeElement;
    const message = h("div");
    const use = button(action, attempt, { look: "primary" });
    async function attempt() {
      fill(message);
      try {
        if (bar.reportValidity()) await apply(bar);
      } catch (error) {
        fill(message, problem(error.message));
      }
    }
    bar.onsubmit = (event) => {
      event.preventDefault();
      use.click();
    };
    fill(layer, marks);
    fill(
      bar,
      h("p", advice),
      controls,
      h("div.row.end", button("Cancel", stop, { look: "tool" }), use),
      message,
    );
    bar.parentElement.scrollIntoView({ block: "nearest" });
    layer.querySelector("[tabindex]").focus({ preventScroll: true });
    return use;
  }

  /** Calls `onMove` with each step, in the picture's pixels, that a drag or an arrow key gives `element`. */
  function draggable(element, label, onMove, place) {
    let last;
    element.setAttribute("tabindex", 0);
    Object.assign(element, {
      role: "button",
      ariaLabel: `${label}. Drag it, or move it with the arrow keys.`,
    });
    element.onpointerdown = (event) => {
      event.stopPropagation();
      element.setPointerCapture(event.pointerId);
      last = view().pointAt(event);
    };
    element.onpointermove = (event) => {
      if (!element.hasPointerCapture(event.pointerId)) return;
      const now = view().pointAt(event);
      onMove([now[0] - last[0], now[1] - last[1]]);
      last = now;
    };
    element.addEventListener("keydown", (event) => {
      if (!ARROWS[event.key]) return;
      event.preventDefault();
      event.stopPropagation();
      // Steps are of the screen, so they are finer in a close view.
      onMove(ARROWS[event.key].map((sign) => sign * view().step() * (event.shiftKey ? 15 : 3)));
      view().reveal(place());
    });
    element.addEventListener("focus", () => element.matches(":focus-visible") && view().reveal(place()));
    return element;
  }

  /** A marker on a point. Its name's first word is written above it. */
  function marker(name, start, onMove) {
    const mark = pinned(
      start,
      svg("circle", { r: 20 }),
      svg("path", { d: "M-11 0h7M4 0h7M0-11v7M0 4v7" }),
      svg("text", { y: -28 }, name.split(" ")[0]),
    );
    let point = start;
    function move(step) {
      point = point.map((value, axis) => clamp(value + step[axis], 0, size[axis] - 1));
      mark.setAttribute("transform", `translate(${point})`);
      onMove(point);
    }
    return draggable(svg("g.handle", mark), name, move, () => point);
  }

  /** A line between two markers, which write their places to `ends`. */
  function ruler(names, ends, onMove) {
    const line = svg("path.length");
    function draw() {
      line.setAttribute("d", `M${ends.join("L")}`);
      onMove?.();
    }
    draw();
    return [line, names.map((name, at) => marker(name, ends[at], (point) => ((ends[at] = point), draw())))];
  }

  return { layer, bar, size, view, begin, draggable, marker, ruler };
}
